"""The formats of stored files: a safetensors envelope for arrays, and JSON documents."""
