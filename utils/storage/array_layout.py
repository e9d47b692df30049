"""NumPy's arrays in the safetensors layout."""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy


def laid_out(
    arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None
) -> list[memoryview]:
    """Encode arrays as a safetensors file, in chunks to be written one after another."""
    # The library copies from an array's address on, whatever its strides are.
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return [memoryview(safetensors.numpy.save(dense, metadata))]


def tensors_in(blob: bytes | memoryview) -> dict[str, np.ndarray]:
    """Decode the arrays of a safetensors file."""
    return safetensors.numpy.load(bytes(blob))
