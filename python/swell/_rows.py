"""The library's kernels on rows. Each computes in f32, and gives x's type.

With `format`, and perhaps `scaling`, `scale_rule`, `layout` and `scale_layout`, each gives the
PackedMatrix that `quantize` would make of its result.
"""

from typing import Any

from ._arrays import Array
from ._library import Output, call, type_of
from ._quantize import packing_of


def _on_rows(
    name: str, inputs: dict[str, Any], out: Array | None, device: str | None, **settings: Any
) -> Any:
    x = inputs["x"]
    type: Any = type_of(x)
    if settings.get("format") is not None:
        layouts = settings.get("layout", "row_major"), settings.get("scale_layout", "row_major")
        type = packing_of(x, settings["format"], settings.get("scaling"), *layouts)
    return call(name, inputs, [Output("y", x.shape, type, out)], settings, device)[0]


def rms_norm(
    x: Array,
    weight: Array | None = None,
    eps: float = 1e-6,
    *,
    out: Array | None = None,
    device: str | None = None,
    **settings: Any,
) -> Any:
    """`x / sqrt(mean(x**2) + eps) * weight` along the last axis."""
    return _on_rows("rms_norm", {"x": x, "weight": weight}, out, device, eps=eps, **settings)


def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    *,
    out: Array | None = None,
    device: str | None = None,
    **settings: Any,
) -> Any:
    """`(x - mean(x)) / sqrt(variance(x) + eps) * weight + bias` along the last axis."""
    return _on_rows("layer_norm", {"x": x, "weight": weight, "bias": bias}, out, device, eps=eps, **settings)


def softmax(x: Array, *, out: Array | None = None, device: str | None = None, **settings: Any) -> Any:
    """Along the last axis. With `dynamic="N"`, rows of a new length seldom compile anew."""
    return _on_rows("softmax", {"x": x}, out, device, **settings)


def rope(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    interleaved: bool = False,
    *,
    out: Array | None = None,
    device: str | None = None,
    **settings: Any,
) -> Any:
    """Turns the pairs of each head of x [..., tokens, heads, size] by `cos` and `sin` [positions, pairs].

    A pair is the columns i and i + pairs, or if `interleaved` 2i and 2i + 1; further columns stay as they
    are. `positions` [..., tokens] picks each token's row of the tables, by default its own number.
    """
    inputs = {"x": x, "cos": cos, "sin": sin, "positions": positions}
    return _on_rows("rope", inputs, out, device, interleaved=interleaved, **settings)
