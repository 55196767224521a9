"""How quantized weights are spelled in safetensors checkpoints, and the variants that are refused."""

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from . import _arrays, _core
from ._errors import InputError
from ._matrix import FP8_BLOCK, MX_BLOCK, PackedMatrix, Packing, adopt_matrix, row_major_parts

Reader = Callable[[Any], Any]

_METHODS = ("compressed-tensors", "fp8", "fbgemm_fp8", "mxfp4", "quark")
_COMPRESSED_FORMATS = (
    "mxfp4-pack-quantized",
    "mxfp8-quantized",
    "float-quantized",
    "naive-quantized",
    "mixed-precision",
    "dense",
)
_FP8_TYPES = {"F8_E4M3": "e4m3", "F8_E5M2": "e5m2", "F8_E4M3FNUZ": "e4m3fnuz"}
_BYTE_SCALES, _FLOAT_SCALES = ("U8", "F8_E8M0"), ("F32", "BF16", "F16")

# The ends of names that only other schemes have.
_FOREIGN = {
    "weight_zero_point": "zero points",
    "weight_global_scale": "NVFP4",
    "weight_scale_2": "NVFP4",
    "g_idx": "reordered groups",
    "qweight": "GPTQ or AWQ",
    "weight.absmax": "bitsandbytes",
    ".SCB": "bitsandbytes",
    ".bitmask": "sparse weights",
    "input_rotation": "rotated weights",
}


def _refuse(what: str) -> NoReturn:
    raise InputError(
        f"{what} is not supported; Swell reads MXFP4, MXFP8, and FP8 scaled by tensor, row or 128"
    )


def _check_blocks(sizes: Any) -> None:
    if sizes is not None and sizes not in ([FP8_BLOCK, FP8_BLOCK], [1, FP8_BLOCK], [1, MX_BLOCK]):
        _refuse(f"a block of {sizes}")


def check_config(config: dict[str, Any]) -> None:
    """Refuses what a config.json says of the weights, and their shapes might not show."""
    try:
        nested = (config.get("text_config") or {}).get("quantization_config")
        if scheme := config.get("quantization_config") or nested or config.get("compression_config"):
            _check_scheme(scheme)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"config.json's quantization_config is malformed: {error}") from None


def _check_scheme(scheme: dict[str, Any]) -> None:
    if scheme.get("quant_method") not in _METHODS:
        _refuse(f"the quantization method {scheme.get('quant_method')!r}")
    _check_blocks(scheme.get("weight_block_size"))
    if scheme.get("transform_config"):
        _refuse("compressed-tensors' transform_config")
    if (scheme.get("sparsity_config") or {}).get("format", "dense") != "dense":
        _refuse(f"the sparse format {scheme['sparsity_config']['format']!r}")
    groups = [each for each in (scheme.get("config_groups") or {}).values() if isinstance(each, dict)]
    for group in [scheme, *groups] if scheme["quant_method"] == "compressed-tensors" else []:
        if (group.get("format") or "dense") not in _COMPRESSED_FORMATS:
            _refuse(f"compressed-tensors' format {group['format']!r}")
        weights = group.get("weights") or {}
        if weights.get("type", "float") != "float" or weights.get("symmetric") is False:
            _refuse(f"a weight of {weights.get('type')}{weights.get('num_bits')}, or with zero points,")
        _check_blocks(weights.get("block_structure"))
        _check_blocks([1, weights["group_size"]] if (weights.get("group_size") or 0) > 0 else None)
    if scheme["quant_method"] == "quark":
        _check_quark(scheme)


def _check_quark(scheme: dict[str, Any]) -> None:
    for algorithm in scheme.get("algo_config") or []:
        if algorithm.get("name") in ("rotation", "quarot"):
            _refuse(f"Quark's algorithm {algorithm['name']!r}")
    layers = [scheme.get("global_quant_config"), *(scheme.get("layer_quant_config") or {}).values()]
    for layer in layers + list((scheme.get("layer_type_quant_config") or {}).values()):
        weights = (layer or {}).get("weight") or {"dtype": "bfloat16"}
        if isinstance(weights, list):
            _refuse("Quark's quantization in several stages")
        if weights.get("dtype") not in ("fp4", "fp8_e4m3", "fp8_e5m2", "bfloat16", "float16"):
            _refuse(f"Quark's type {weights.get('dtype')!r}")
        if weights.get("qscheme") == "per_channel" and weights.get("ch_axis") not in (0, -2):
            _refuse("a scale for each column")
        if weights.get("qscheme") == "per_group" and weights.get("ch_axis") not in (1, -1, None):
            _refuse("a block that runs down a column")
        _check_blocks(weights.get("block_size"))
        _check_blocks([1, weights["group_size"]] if weights.get("group_size") else None)


class _Source:
    """A file whose header is read once, and again only if the file has changed."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._known: tuple[object, _core.File] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Source, (self.path,)

    def open(self) -> _core.File:
        # Reading the mapping of a file that has been cut short would end the process.
        status = os.stat(self.path) if os.path.exists(self.path) else None
        version = status and (status.st_ino, status.st_size, status.st_ctime_ns)
        if self._known is None or self._known[0] != version:
            self._known = version, _core.File(self.path)
        return self._known[1]


class _Stored(NamedTuple):
    name: str
    file: _Source
    type: str
    shape: tuple[int, ...]

    def read(self, device: Any = None) -> Any:
        return _arrays.adopt(self.file.open().load(self.name), device)

    def read_packed(self, device: Any) -> PackedMatrix:
        return adopt_matrix(self.file.open().load_packed(self.name), device)

    def __str__(self) -> str:
        return f"'{self.name}' ({self.type} {list(self.shape)})"


def _packing_of(data: _Stored, scales: _Stored, shape: tuple[int, ...]) -> Packing:
    """The only packing that these types and shapes can mean."""
    *leading, columns = shape
    is_fp4 = data.type in ("U8", "F4")
    if scales.type in _BYTE_SCALES and (is_fp4 or data.type == "F8_E4M3"):
        if columns % MX_BLOCK == 0 and scales.shape == (*leading, columns // MX_BLOCK):
            return Packing("mxfp4" if is_fp4 else "mxfp8")
    if data.type in _FP8_TYPES and scales.type in _FLOAT_SCALES:
        across = -(-columns // FP8_BLOCK)
        shapes = {"row": [(*leading,), (*leading, 1)], "row_block128": [(*leading, across)]}
        if len(leading) == 1:
            shapes |= {"tensor": [(), (1,), (1, 1)], "block128": [(-(-leading[0] // FP8_BLOCK), across)]}
        for scaling, choices in shapes.items():
            if scales.shape in choices:
                return Packing(_FP8_TYPES[data.type], scaling=scaling)
    variant = " (NVFP4)" if is_fp4 and scales.type == "F8_E4M3" else ""
    _refuse(f"{data} with the scales {scales}{variant}")


def _read_matrix(
    packing: Packing, shape: tuple[int, ...], data: _Stored, scales: _Stored, device: Any
) -> Any:
    (data_type, data_shape), (scale_type, scale_shape) = row_major_parts(
        packing, math.prod(shape[:-1]), shape[-1]
    )
    factors = scales.read().astype("f4") if scale_type == "f32" else scales.read().view("u1")
    parts = [_arrays.view_as(data.read(), data_type).reshape(data_shape), factors.reshape(scale_shape)]
    return PackedMatrix(packing, shape, parts).to(device)


def _as_matrix(data: _Stored, stored: dict[str, _Stored]) -> tuple[str, _Stored, Reader] | None:
    """If the tensor is a quantized weight: the weight's name, its scales, and how to read it."""
    shape = data.shape
    if data.name.endswith((".blocks", "_blocks")) and data.type == "U8":
        name, candidates = data.name[: -len(".blocks")], [data.name.removesuffix("blocks") + "scales"]
        if len(shape) < 3 or shape[-1] != MX_BLOCK // 2:
            _refuse(f"{data}, whose blocks are not of 16 bytes,")
        shape = (*shape[:-2], shape[-2] * shape[-1])
    else:
        name = data.name.removesuffix("_packed") if data.name.endswith("weight_packed") else data.name
        if data.type in _FLOAT_SCALES and not name.endswith("weight"):
            return None
        candidates = [name + "_scale", name + "_scale_inv"]
    found = [stored[each] for each in candidates if each in stored]
    if len(found) > 1:
        _refuse(f"{data} with two tensors of scales")
    if not found:
        if name != data.name or (name.endswith(".weight") and data.type in ("U8", "I8", "F4")):
            _refuse(f"{data} with no '{candidates[0]}'")
        return None
    if len(shape) < 2:
        _refuse(f"{data} with the scales {found[0]}")
    if data.type == "U8":
        shape = (*shape[:-1], 2 * shape[-1])
    packing = _packing_of(data, found[0], shape)
    return name, found[0], functools.partial(_read_matrix, packing, shape, data, found[0])


def readers(files: list[Path]) -> dict[str, Reader]:
    """How to read each tensor onto a device. It looks only at the files' headers."""
    stored: dict[str, _Stored] = {}
    packed = []
    for path in files:
        file = _Source(str(path))
        for name, type, shape, is_packed in file.open().tensors():
            if name in stored:
                raise InputError(f"'{name}' is in both {stored[name].file.path} and {path}; name one file")
            stored[name] = _Stored(name, file, type, tuple(shape))
            packed += [name] * is_packed
    for name in stored:
        for ending, scheme in _FOREIGN.items():
            if name.endswith(ending):
                _refuse(f"the tensor '{name}', which means {scheme},")

    found: dict[str, Reader] = {name: stored[name].read_packed for name in packed}
    used = {name + suffix for name in packed for suffix in ("", "_scale", "_row_scale")}
    for tensor in stored.values():
        if tensor.name not in used and (matrix := _as_matrix(tensor, stored)):
            name, scales, found[name] = matrix
            used |= {tensor.name, scales.name}
    return {name: tensor.read for name, tensor in stored.items() if name not in used} | found
