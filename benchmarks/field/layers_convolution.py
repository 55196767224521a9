"""Convolutions of ResNet's kind, against cuDNN on the same NHWC tensors."""

import functools

import swell
import torch
from field_layers import Layer
from torch import Tensor


def _conv2d(n: int, side: int, c: int, k: int, taps: int, stride: int) -> Layer:
    pixels = n * ((side - 1) // stride + 1) ** 2

    def inputs() -> tuple[Tensor, ...]:
        shapes = ((n, side, side, c), (k, taps, taps, c))
        return tuple(torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in shapes)

    def convolve(x: Tensor, weight: Tensor) -> Tensor:
        first = (each.permute(0, 3, 1, 2) for each in (x, weight))
        return torch.nn.functional.conv2d(*first, stride=stride, padding=taps // 2).permute(0, 2, 3, 1)

    def cudnn(x: Tensor, weight: Tensor) -> Tensor:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return convolve(x, weight)

    return Layer(
        inputs=inputs,
        contenders={
            "swell": functools.partial(swell.conv2d, stride=stride, padding=taps // 2),
            "cudnn": cudnn,
        },
        expected=lambda x, weight: convolve(x.float(), weight.float()),
        bytes=2 * (n * side * side * c + k * taps * taps * c + pixels * k),
        operations=2.0 * pixels * k * taps * taps * c,
    )


# N, H and W, C, K, R and S, and the stride.
SHAPES = (
    (64, 56, 128, 128, 3, 1),
    (64, 14, 512, 512, 3, 1),
    (64, 56, 128, 256, 3, 2),
    (64, 28, 512, 128, 1, 1),
)
LAYERS = {
    "conv2d {0} × {1} × {1} × {2} to {3}, {4} × {4}, stride {5}".format(*shape): functools.partial(
        _conv2d, *shape
    )
    for shape in SHAPES
}
