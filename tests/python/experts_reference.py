"""Stacks of experts with exact sums, and what PyTorch makes of them in float64."""

import swell
import torch
from common import integers, random_mxfp4


def stack_of(format, *shape, seed=0, scales=(124, 130)):
    """A stack for Swell, and its numbers. A format is mxfp4, bf16, or e4m3 with its scaling after a slash."""
    experts, rows, columns = shape
    if format == "mxfp4":
        data, factors, numbers = map(
            torch.tensor, random_mxfp4(experts * rows, columns, seed=seed, scales=scales)
        )
        flat = swell.wrap(data, factors, format)
        return swell.PackedMatrix(flat.packing, shape, flat.parts), numbers.reshape(shape)
    codes = torch.tensor(integers(experts * rows, columns, seed=seed))
    if format == "bf16":
        numbers = codes.reshape(shape) * 2.0 ** (scales[0] - 125)
        return numbers.bfloat16(), numbers
    down, across = (1, columns) if format == "e4m3/row" else (128, 128)
    counts = (-(-experts * rows // down), -(-columns // across))
    factors = 2.0 ** (torch.randint(*scales, counts, generator=torch.Generator().manual_seed(seed)) - 127)
    flat = swell.wrap(codes.to(torch.float8_e4m3fn), factors, "e4m3", scaling=format[5:])
    numbers = codes * torch.kron(factors, torch.ones(down, across))[: experts * rows, :columns]
    return swell.PackedMatrix(flat.packing, shape, flat.parts), numbers.reshape(shape)


def normal(*shape, seed, dtype=torch.bfloat16):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def gated(both, activation, gates, alpha=1.702, limit=7.0):
    gate, up = both.chunk(2, -1) if gates == "first" else (both[..., ::2], both[..., 1::2])
    if activation == "silu":
        return torch.nn.functional.silu(gate) * up
    gate = gate.clamp(max=limit)
    return gate * torch.sigmoid(alpha * gate) * (up.clamp(-limit, limit) + 1)


def mixture(x, gate_up, down, indices, weights, gate_up_bias=0, down_bias=0, **gating):
    """Every expert takes every token, and most get the weight 0."""
    hidden = gated(torch.einsum("...h,eih->...ei", x.double(), gate_up) + gate_up_bias, **gating)
    results = torch.einsum("...ei,ehi->...eh", hidden, down) + down_bias
    is_chosen = indices[..., None] == torch.arange(len(down), device=indices.device)
    shares = torch.where(is_chosen, weights.double()[..., None], 0).sum(-2)
    return (shares[..., None] * results).sum(-2)


def assert_close(ours, theirs, tolerance=2.0**-6):
    """Each row by itself, so that one token with a wrong expert shows."""
    assert ours.shape == theirs.shape
    errors = (ours.cpu().double() - theirs.cpu()).norm(dim=-1)
    assert (errors <= tolerance * theirs.cpu().norm(dim=-1)).all(), errors / theirs.cpu().norm(dim=-1)
