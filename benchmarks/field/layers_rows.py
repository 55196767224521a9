"""The kernels on rows, whose limit is the memory's bandwidth. PyTorch's peers are its eager kernels."""

import functools
from collections.abc import Callable
from typing import Any

import swell
import torch
from field_layers import Layer, root_mean_square
from torch import Tensor
from torch.nn import functional

HEAD = 128
# An element's bytes with its share of the scales, and how far quantizing may move it.
FORMATS = {"": (2, 2.0**-6), "mxfp4": (17 / 32, 0.14), "mxfp8": (33 / 32, 0.14), "e4m3": (1, 0.07)}


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def _largest_of_block(numbers: Tensor) -> Tensor:
    return numbers.reshape(-1, 32).abs().amax(1).repeat_interleave(32).reshape(numbers.shape)


def _rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    cos, sin = cos[:, None], sin[:, None]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def _rope_inputs(m: int, n: int) -> tuple[Tensor, ...]:
    angles = _normal(m, HEAD // 2)
    return _normal(m, n // HEAD, HEAD), angles.cos(), angles.sin()


# How to make each kernel's inputs, and PyTorch's function.
KERNELS: dict[str, tuple[Callable[[int, int], tuple[Tensor, ...]], Callable[..., Tensor]]] = {
    "quantize": (lambda m, n: (_normal(m, n),), lambda x: x),
    "rms_norm": (
        lambda m, n: (_normal(m, n), _normal(n)),
        lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
    ),
    "layer_norm": (
        lambda m, n: (_normal(m, n), _normal(n), _normal(n)),
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
    ),
    "softmax": (lambda m, n: (_normal(m, n),), lambda x: x.softmax(-1)),
    "rope": (_rope_inputs, _rope),
}


def layer(name: str, m: int, n: int, **settings: Any) -> Layer:
    inputs, peer = KERNELS[name]
    element_bytes, tolerance = FORMATS[settings.get("format", "")]
    # One scale for the whole tensor takes a pass of its own.
    reads = 2 if settings.get("scaling") == "tensor" else 1
    return Layer(
        inputs=lambda: inputs(m, n),
        contenders={"swell": functools.partial(getattr(swell, name), **settings)}
        | ({} if settings else {"torch": peer}),
        expected=lambda *given: peer(*(each.float() for each in given)),
        bytes=int(m * n * (2 * reads + element_bytes)),
        tolerance=tolerance,
        usual=_largest_of_block if settings.get("format") == "mxfp4" else root_mean_square,
    )


ROWS: list[tuple[str, int, int, dict[str, str]]] = [
    *[(name, 16384, 8192, {}) for name in KERNELS if name != "quantize"],
    ("rms_norm", 49152, 2880, {}),
    ("softmax", 1 << 17, 1024, {}),
    ("softmax", 1024, 1 << 17, {}),
    ("quantize", 16384, 8192, {"format": "mxfp4"}),
    ("quantize", 16384, 8192, {"format": "mxfp4", "layout": "shuffled", "scale_layout": "shuffled"}),
    ("quantize", 16384, 8192, {"format": "mxfp8"}),
    *[
        ("quantize", 16384, 8192, {"format": "e4m3", "scaling": each})
        for each in ("tensor", "row", "row_block128", "block128")
    ],
    *[
        (name, 16384, 8192, {"format": each})
        for name in KERNELS
        if name != "quantize"
        for each in ("e4m3", "mxfp4")
    ],
]

LAYERS = {
    " ".join([f"{name} {m} × {n}", *dict.fromkeys(settings.values())]): functools.partial(
        layer, name, m, n, **settings
    )
    for name, m, n, settings in ROWS
}
