"""The library's kernels on rows."""

from typing import Any

from ._arrays import Array
from ._library import Output, call, type_of


def softmax(x: Array, out: Array | None = None, device: str | None = None, **settings: Any) -> Array:
    """The softmax of x along its last axis, computed in f32."""
    type = type_of(x)
    return call("softmax", {"x": x}, [Output("y", x.shape, type, out)], settings, device)[0]
