"""The library's convolution."""

from typing import Any

from . import _arrays
from ._arrays import Array
from ._errors import InputError
from ._library import Output, call, type_of

Pair = int | tuple[int, int]


def _pair(name: str, value: Pair, least: int, settings: dict[str, Any]) -> tuple[int, int]:
    """Fills in the settings for single axes, which win where they are given."""
    pair = tuple(value) if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) == 2:
        value = pair = (settings.setdefault(f"{name}_h", pair[0]), settings.setdefault(f"{name}_w", pair[1]))
    if len(pair) != 2 or not all(isinstance(each, int) and each >= least for each in pair):
        raise InputError(f"'{name}' is {value!r}, and conv2d takes one or two integers from {least} on")
    return pair[0], pair[1]


def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    out: Array | None = None,
    out_dtype: Any = None,
    device: str | None = None,
    **settings: Any,
) -> Array:
    """Convolves x [N, H, W, C] with weight [K, R, S, C] as PyTorch does, and gives [N, P, Q, K]."""
    out_dtype = settings.pop("y", None) if out_dtype is None else out_dtype
    type = (
        type_of(x if out is None else out) if out_dtype is None else _arrays.type_name(out_dtype, "out_dtype")
    )
    type_of(weight, "weight")
    if len(x.shape) != 4 or len(weight.shape) != 4:
        shapes = f"{tuple(x.shape)} and {tuple(weight.shape)}"
        raise InputError(f"conv2d takes x [N, H, W, C] and weight [K, R, S, C], not {shapes}")
    steps, pads, gaps = (
        _pair("stride", stride, 1, settings),
        _pair("padding", padding, 0, settings),
        _pair("dilation", dilation, 1, settings),
    )
    sizes = []
    for axis in range(2):
        reach = (weight.shape[axis + 1] - 1) * gaps[axis] + 1
        sizes.append(max(0, (x.shape[axis + 1] + 2 * pads[axis] - reach) // steps[axis] + 1))
    y = Output("y", (x.shape[0], *sizes, weight.shape[0]), type, out)
    return call("conv2d", {"x": x, "weight": weight, "bias": bias}, [y], {"y": type} | settings, device)[0]
