"""gpt-oss-20b's experts in MXFP4, against PyTorch's grouped product on the same numbers in bf16."""

import functools

import swell
import torch
from field_layers import Layer
from torch import Tensor

EXPERTS, FEATURES, CHOICES = 32, 2880, 4


@functools.cache
def _stack(rows: int) -> tuple[swell.PackedMatrix, Tensor]:
    """Far larger than the L2 cache, so all sets of inputs share it."""
    numbers = torch.randn(EXPERTS, rows, FEATURES, device="cuda", dtype=torch.bfloat16) / FEATURES**0.5
    packed = swell.pack(swell.quantize(numbers, "mxfp4"))
    return packed, swell.dequantize(packed, "bf16")


def _tokens(count: int) -> Tensor:
    return torch.randn(count, FEATURES, device="cuda", dtype=torch.bfloat16)


def _counts(rows: int, groups: str) -> list[int]:
    """A random row takes any expert alike. A skewed one takes expert e with a weight of (e + 1)^2."""
    if groups == "even":
        return [rows // EXPERTS] * EXPERTS
    weights = torch.arange(1.0, EXPERTS + 1) ** (2 if groups == "skewed" else 0)
    drawn = torch.multinomial(weights, rows, replacement=True, generator=torch.Generator().manual_seed(0))
    return drawn.bincount(minlength=EXPERTS).tolist()


def _grouped_gemm(rows: int, groups: str) -> Layer:
    packed, numbers = _stack(2 * FEATURES)
    counts = _counts(rows, groups)
    offsets = torch.tensor(counts, device="cuda").cumsum(0).int()
    return Layer(
        inputs=lambda: (_tokens(rows),),
        contenders={
            "swell": lambda x: swell.grouped_gemm(x, packed, offsets),
            "torch._grouped_mm": lambda x: torch._grouped_mm(x, numbers.mT, offsets),
        },
        expected=lambda x: torch.cat(
            [run.float() @ numbers[e].float().T for e, run in enumerate(x.split(counts))]
        ),
        bytes=packed.nbytes * sum(map(bool, counts)) // EXPERTS + 6 * rows * FEATURES,
        operations=4 * rows * FEATURES**2,
    )


def _torch_moe(x: Tensor, logits: Tensor) -> Tensor:
    """PyTorch's own operations, with no wait for the device."""
    best = logits.topk(CHOICES)
    experts, order = best.indices.flatten().sort(stable=True)
    offsets = torch.searchsorted(experts, torch.arange(EXPERTS, device="cuda"), right=True, out_int32=True)
    both = torch._grouped_mm(x[order // CHOICES], _stack(2 * FEATURES)[1].mT, offsets)
    gate, up = both[:, ::2].clamp(max=7), both[:, 1::2].clamp(-7, 7)
    results = torch._grouped_mm(
        gate * torch.sigmoid(1.702 * gate) * (up + 1), _stack(FEATURES)[1].mT, offsets
    )
    by_token = torch.empty_like(results).index_copy_(0, order, results).unflatten(0, (-1, CHOICES))
    return (best.values.softmax(-1).bfloat16()[:, None] @ by_token)[:, 0]


def _expected_moe(x: Tensor, logits: Tensor) -> Tensor:
    best = logits.topk(CHOICES)
    shares = torch.zeros_like(logits).scatter_(1, best.indices, best.values.softmax(-1))
    total = torch.zeros_like(x, dtype=torch.float32)
    for e in range(EXPERTS):
        (own,) = torch.where(shares[:, e] > 0)
        both = x[own].float() @ _stack(2 * FEATURES)[1][e].float().T
        gate, up = both[:, ::2].clamp(max=7), both[:, 1::2].clamp(-7, 7)
        hidden = gate * torch.sigmoid(1.702 * gate) * (up + 1)
        total[own] += shares[own, e, None] * (hidden @ _stack(FEATURES)[1][e].float().T)
    return total


def _moe(tokens: int) -> Layer:
    gate_up, down = _stack(2 * FEATURES)[0], _stack(FEATURES)[0]
    used = 1 - (1 - CHOICES / EXPERTS) ** tokens
    return Layer(
        inputs=lambda: (_tokens(tokens), torch.randn(tokens, EXPERTS, device="cuda")),
        contenders={
            "swell": lambda x, logits: swell.moe(
                x, gate_up, down, logits=logits, top_k=CHOICES, activation="clamped"
            ),
            "torch": _torch_moe,
        },
        expected=_expected_moe,
        bytes=int((gate_up.nbytes + down.nbytes) * used) + 4 * tokens * FEATURES,
        operations=6 * tokens * CHOICES * FEATURES**2,
        tolerance=2.0**-4,
    )


LAYERS = {
    f"grouped_gemm {rows} rows, {groups}": functools.partial(_grouped_gemm, rows, groups)
    for rows in (128, 2048, 16384)
    for groups in ("even", "random", "skewed")
} | {f"moe {tokens} tokens": functools.partial(_moe, tokens) for tokens in (1, 32, 512, 4096)}
