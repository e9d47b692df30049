"""Torch's tensors in the safetensors layout, without a copy.

The library goes between tensors and bytes by way of fresh copies, and for a large model the page
faults of those cost several times what the file itself does: with it, writing and reading 1M or 10M
parameters takes 3.7 or 4.8 times the CPU time. Its functions for files make no copy, but map them
into memory, ignore the umask and leave no place for a checksum.
"""

import json
from collections.abc import Mapping

import torch

_NAMES = {
    **{torch.float64: "F64", torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"},
    **{torch.int64: "I64", torch.int32: "I32", torch.int16: "I16", torch.int8: "I8"},
    **{torch.uint64: "U64", torch.uint32: "U32", torch.uint16: "U16", torch.uint8: "U8"},
    **{torch.float8_e4m3fn: "F8_E4M3", torch.float8_e5m2: "F8_E5M2"},
    **{torch.complex64: "C64", torch.bool: "BOOL"},
}
_TYPES = {name: dtype for dtype, name in _NAMES.items()}
_ALIGNMENT = 64


def laid_out(tensors: Mapping[str, torch.Tensor], metadata: dict[str, str]) -> list[memoryview]:
    """Encode tensors as a safetensors file: the table, then a view of each tensor.

    The widest types come first, so that all are aligned.
    """
    table: dict[str, object] = {"__metadata__": metadata}
    chunks = []
    end = 0
    for name, tensor in sorted(tensors.items(), key=lambda item: -item[1].element_size()):
        flat = tensor.detach().cpu().contiguous().as_strided([tensor.numel()], [1])
        chunks.append(flat.view(torch.uint8).numpy().data)
        start = end
        end = end + tensor.nbytes
        kind = _NAMES[tensor.dtype]
        table[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(table, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return [memoryview(len(text).to_bytes(8, "little") + text), *chunks]


def tensors_in(content: bytes | memoryview) -> dict[str, torch.Tensor]:
    """Decode a safetensors file, as views of `content` if that is writable. Raises ValueError."""
    blob = memoryview(content)
    start = 8 + int.from_bytes(blob[:8], "little")
    data = torch.frombuffer(bytearray(blob) if blob.readonly else blob, dtype=torch.uint8)[start:]
    try:
        return {
            name: data[slice(*at["data_offsets"])].view(_TYPES[at["dtype"]]).view(at["shape"])
            for name, at in json.loads(bytes(blob[8:start])).items()
            if name != "__metadata__"
        }
    except (KeyError, TypeError, RuntimeError):
        raise ValueError("its table does not describe its tensors") from None
