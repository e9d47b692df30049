"""The Python API for researchers: HOL Light's tactics, and proposers of one's own."""
