"""Attention in float64 by PyTorch, and the devices that its tests run on."""

import math

import pytest
import swell
import torch

AMD = [f"sim:{chip} {backend}" for chip in ("gfx950", "gfx942") for backend in ("direct", "llvm")]
EVERYWHERE = ["cpu", "sim:sm_90a", *AMD, "cuda"]
QUICK = ["cpu", "cuda"]
E4M3 = torch.float8_e4m3fn


def run(function, place, request, *arrays, **named):
    """Calls with host tensors on a simulator, or with copies of the same strides on the GPU."""
    if place == "cuda":
        gpu = request.getfixturevalue("gpu")
        named = {key: value.to(gpu) if torch.is_tensor(value) else value for key, value in named.items()}
        return function(*[each.to(gpu) for each in arrays], **named).cpu()
    device, _, backend = place.partition(" ")
    try:
        return function(*arrays, device=device, backend=backend or None, **named)
    except swell.Error as error:
        if backend and "LLVM component" in str(error):
            pytest.skip("there is no LLVM component")
        raise


def normal(*shape, dtype=torch.bfloat16, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + math.prod(shape))).to(dtype)


def numbers(*values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype)


def attend(q, k, v, causal=False, window=0, scale=None, bias=0, sinks=None, score=None, **scales):
    """One sequence: q is [H, M, D], and k and v are [HK, N, D]."""
    q, k, v = (x.double() * scales.get(f"{name}_scale", 1) for name, x in zip("qkv", (q, k, v), strict=True))
    (heads, queries, depth), keys = q.shape, k.shape[1]
    k, v = (x.repeat_interleave(heads // len(x), 0) for x in (k, v))
    own, key = torch.arange(keys - queries, keys)[:, None], torch.arange(keys)
    scores = q @ k.mT * (depth**-0.5 if scale is None else scale)
    scores = (score(scores, torch.arange(heads)[:, None, None], own, key) if score else scores) + bias
    hidden = (key > own) & causal | ((key - own).abs() >= window) & (window > 0)
    sink = torch.full((heads,), -math.inf) if sinks is None else sinks
    logits = torch.cat(
        [scores.masked_fill(hidden, -math.inf), sink.double()[:, None, None].expand(-1, queries, 1)], 2
    )
    return logits.softmax(2).nan_to_num(0.0)[..., :keys] @ v


def assert_close(actual, expected, unit=2.0**-8):
    """Each weight and each result is rounded once. A row is held to its own size, so zeros must be exact."""
    assert actual.shape == expected.shape
    bound = unit * (expected.abs() + 2 * expected.abs().amax(-1, keepdim=True))
    wrong = ~((actual.double() - expected).abs() <= bound)
    assert not wrong.any(), f"{int(wrong.sum())} elements differ, the first at {wrong.nonzero()[0].tolist()}"
