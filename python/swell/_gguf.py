"""GGUF files, through the gguf package."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _arrays
from ._errors import InputError
from ._matrix import MX_BLOCK, PackedMatrix, Packing

_PLAIN_TYPES = ("F64", "F32", "F16", "BF16", "I8", "I16", "I32", "I64")
_BLOCK_BYTES = 17


def shard_names(name: str) -> list[str]:
    """All the files of a split model, given one."""
    match = re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", name)
    if match is None or int(match[2]) == 0:
        return [name]
    return [f"{match[1]}-{number + 1:05}-of-{match[2]}.gguf" for number in range(int(match[2]))]


def _read(tensor: Any, device: Any) -> Any:
    import numpy

    kind, shape = tensor.tensor_type.name, [int(size) for size in reversed(tensor.shape)]
    if kind in _PLAIN_TYPES:
        array = numpy.array(tensor.data).reshape(-1).view(_arrays.numpy_type(kind.lower()))
        return _arrays.move(array.reshape(shape), device)
    if kind != "MXFP4":
        raise InputError(
            f"'{tensor.name}' is of GGUF's type {kind}; of its quantized types Swell reads MXFP4"
        )
    # A block is its scale, then 16 bytes that hold element j below element j + 16.
    blocks = numpy.asarray(tensor.data).reshape(-1, shape[-1] // MX_BLOCK, _BLOCK_BYTES)
    even, odd = blocks[..., 1::2], blocks[..., 2::2]
    data = numpy.concatenate([even & 0x0F | odd << 4, even >> 4 | odd & 0xF0], axis=-1)
    parts = [data.reshape(len(blocks), -1), blocks[..., 0].copy()]
    return PackedMatrix(Packing("mxfp4"), shape, parts).to(device)


def readers(files: list[Path]) -> dict[str, Callable[[Any], Any]]:
    import gguf

    found: dict[str, Callable[[Any], Any]] = {}
    for file in files:
        try:
            reader = gguf.GGUFReader(file)
        except (ValueError, IndexError, KeyError, OSError) as error:
            raise InputError(f"{file} is missing, damaged or no GGUF file: {error}") from None
        if reader.byte_order != "I":
            raise InputError(f"{file} is in the other byte order; convert it")
        for tensor in reader.tensors:
            if tensor.name in found:
                raise InputError(f"'{tensor.name}' is in two of the files, one of them {file}; name one file")
            found[tensor.name] = functools.partial(_read, tensor)
    return found
