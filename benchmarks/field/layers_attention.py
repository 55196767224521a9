"""Attention against cuDNN and PyTorch's flash kernel, and decode over pages against their dense decode."""

import functools
from collections.abc import Callable
from typing import Any

import swell
import torch
from field_layers import Layer
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

PEERS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def _by(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
        )


def _exact(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """Of the last sequence, in f32."""
    return _by(SDPBackend.MATH, q[-1:].float(), k[-1:].float(), v[-1:].float(), causal)


def _prefill(size: int, causal: bool, fp8: bool = False) -> Layer:
    """With `fp8`, the peers get the same numbers in bf16."""
    batch, heads, tokens = 4, 16, 4096

    def inputs() -> tuple[Tensor, ...]:
        own = [_normal(batch, heads, tokens, size) for _ in "qkv"]
        own = [each.to(torch.float8_e4m3fn) if fp8 else each for each in own]
        return (*own, *[each.bfloat16() for each in own])

    def peer(backend: SDPBackend) -> Callable[..., Tensor]:
        return lambda *arrays: _by(backend, arrays[3], arrays[4], arrays[5], causal)

    contenders: dict[str, Any] = {"swell": lambda q, k, v, *_: swell.attention(q, k, v, causal=causal)}
    elements = batch * heads * tokens * size
    return Layer(
        inputs=inputs,
        contenders=contenders | {name: peer(backend) for name, backend in PEERS.items()},
        expected=lambda q, k, v, *_: _exact(q, k, v, causal),
        compared=lambda result: result[-1:],
        tolerance=2.0**-4,
        bytes=elements * (5 if fp8 else 8),
        operations=elements * tokens * (2 if causal else 4),
    )


def _decode(page: int) -> Layer:
    """The peers read dense keys and values, and Swell the same ones from shuffled pages."""
    batch, heads, key_heads, keys, size = 32, 32, 8, 8192, 128

    def inputs() -> tuple[Tensor, ...]:
        dense = [_normal(batch, key_heads, keys, size) for _ in "kv"]
        table = torch.randperm(batch * keys // page, device="cuda")
        pages = [each.transpose(1, 2).reshape(-1, page, key_heads, size)[table.argsort()] for each in dense]
        lengths = torch.full((batch,), keys, device="cuda", dtype=torch.int32)
        return (_normal(batch, heads, 1, size), *dense, *pages, table.view(batch, -1).int(), lengths)

    def paged(q: Tensor, _k: Tensor, _v: Tensor, *cache: Tensor) -> Any:
        return swell.paged_attention(q[:, :, 0], *cache)[:, :, None]

    def peer(backend: SDPBackend) -> Callable[..., Tensor]:
        return lambda q, k, v, *_: _by(backend, q, k, v)

    return Layer(
        inputs=inputs,
        contenders={"swell": paged} | {name: peer(backend) for name, backend in PEERS.items()},
        expected=lambda q, k, v, *_: _exact(q, k, v),
        compared=lambda result: result[-1:],
        tolerance=2.0**-4,
        bytes=4 * batch * keys * key_heads * size,
    )


LAYERS = {
    **{
        f"attention 4 × 16 × 4096 × {size}{', causal' * causal}{', e4m3' * fp8}": functools.partial(
            _prefill, size, causal, fp8
        )
        for size, fp8 in [(128, False), (64, False), (128, True)]
        for causal in (False, True)
    },
    **{
        f"paged_attention 32 × 32/8 × 8192 × 128, pages of {page}": functools.partial(_decode, page)
        for page in (16, 64, 256)
    },
}
