"""The kernels on rows, whose limit is the memory's bandwidth."""

import functools

import swell
import torch
from field_layers import Layer


def _softmax(m: int, n: int) -> Layer:
    return Layer(
        inputs=lambda: (torch.randn(m, n, device="cuda", dtype=torch.bfloat16),),
        contenders={"swell": swell.softmax, "torch": lambda x: x.softmax(-1)},
        expected=lambda x: x.float().softmax(-1),
        bytes=4 * m * n,
    )


LAYERS = {"softmax 16384 × 8192": functools.partial(_softmax, 16384, 8192)}
