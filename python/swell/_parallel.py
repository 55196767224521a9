"""Layers whose weights are spread over the ranks of a torch.distributed group."""

from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor

from ._errors import InputError
from ._experts import Experts
from ._linear import Linear
from ._matrix import FP8_BLOCK, MX_BLOCK, PackedMatrix, scale_extents


def _bounds(weight: PackedMatrix, size: int, group: Any) -> list[int]:
    """Where each rank's share starts, and the end. Both kinds of layer cut a size alike."""
    block = FP8_BLOCK if "128" in weight.packing.scaling else MX_BLOCK
    ranks, blocks = distributed.get_world_size(group), -(-size // block)
    if blocks < ranks:
        raise InputError(f"{size} features are fewer than one block of {block} for each of {ranks} ranks")
    return [min(size, -(-blocks * rank // ranks) * block) for rank in range(ranks + 1)]


def _sum(x: Tensor, group: Any) -> Tensor:
    total = x.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    distributed.all_reduce(total, group=group)
    return total.to(x.dtype)


def _own_share(x: Tensor, group: Any, bounds: list[int]) -> Tensor:
    rank = distributed.get_rank(group)
    return x[..., bounds[rank] : bounds[rank + 1]].contiguous()


def _all_shares(x: Tensor, group: Any, bounds: list[int]) -> Tensor:
    widths = [end - begin for begin, end in zip(bounds, bounds[1:], strict=False)]
    padded = torch.nn.functional.pad(x, (0, max(widths) - x.shape[-1])).contiguous()
    shares = [torch.empty_like(padded) for _ in widths]
    distributed.all_gather(shares, padded, group=group)
    return torch.cat([share[..., :width] for share, width in zip(shares, widths, strict=True)], dim=-1)


class _Exchange(torch.autograd.Function):
    """One of the four steps between whole and spread tensors. Each one's gradient is another."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, step: str, group: Any, bounds: list[int]) -> Tensor:
        ctx.rest = (group, bounds)
        ctx.step = step
        return _Exchange.take(x, step, group, bounds)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        opposite = {"copy": "sum", "sum": "copy", "split": "gather", "gather": "split"}[ctx.step]
        return _Exchange.take(gradient, opposite, *ctx.rest), None, None, None

    @staticmethod
    def take(x: Tensor, step: str, group: Any, bounds: list[int]) -> Tensor:
        if step in ("copy", "sum"):
            return x.view_as(x) if step == "copy" else _sum(x, group)
        return (_own_share if step == "split" else _all_shares)(x, group, bounds)


class _Spread(torch.nn.Module):
    def __init__(self, layer: Linear, axis: int, group: Any) -> None:
        super().__init__()
        if not isinstance(layer, Linear):
            raise TypeError(f"'layer' must be a swell.Linear, not {type(layer).__name__}")
        self.group = group
        self.bounds = _bounds(layer.weight, layer.weight.shape[axis], group)
        begin, end = self.bounds[distributed.get_rank(group) :][:2]
        bias = None
        if axis == 0 and layer.bias is not None:
            bias = torch.nn.Parameter(layer.bias.detach()[begin:end].clone(), layer.bias.requires_grad)
        weight = layer.weight.narrow(axis, begin, end - begin)
        self.shard = Linear(weight, bias, layer.activations, **layer.settings)

    def _exchange(self, x: Tensor, step: str) -> Tensor:
        return _Exchange.apply(x, step, self.group, self.bounds)


class ColumnParallelLinear(_Spread):
    """This rank's share of a layer's output features. Every rank passes the same input.

    Without `gather_output` it returns only its share, as a `RowParallelLinear` can take it.
    """

    def __init__(self, layer: Linear, group: Any = None, gather_output: bool = True) -> None:
        super().__init__(layer, 0, group)
        self.gather_output = gather_output

    def forward(self, x: Tensor) -> Tensor:
        share = self.shard(self._exchange(x, "copy"))
        return self._exchange(share, "gather") if self.gather_output else share


class RowParallelLinear(_Spread):
    """This rank's share of a layer's input features. The ranks' sums and the bias are added in f32.

    With `input_is_split`, each rank passes only its share of the input.
    """

    partial_sum_type = torch.float32

    def __init__(self, layer: Linear, group: Any = None, input_is_split: bool = False) -> None:
        super().__init__(layer, 1, group)
        self.input_is_split = input_is_split
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        if not self.input_is_split and x.shape[-1] != self.bounds[-1]:
            raise InputError(f"'x' has {x.shape[-1]} features, and the layer takes {self.bounds[-1]}")
        share = x if self.input_is_split else self._exchange(x, "split")
        total = self._exchange(self.shard._multiply(share, self.partial_sum_type), "sum")
        return (total if self.bias is None else total + self.bias).to(x.dtype)


def _rows_of_each(stack: PackedMatrix, runs: list[tuple[int, int]]) -> PackedMatrix:
    """The same runs of rows from each matrix of a stack."""
    whole = stack._row_major()
    count, rows, columns = stack.shape
    pieces = [
        whole._cut(0, first + begin, first + end, (end - begin, columns)).parts
        for first in range(0, count * rows, rows)
        for begin, end in runs
    ]
    parts = [torch.cat(each) for each in zip(*pieces, strict=True)]
    if scale_extents(whole.packing)[0] == 0:
        parts[1:] = whole.parts[1:]
    return PackedMatrix(whole.packing, (count, sum(end - begin for begin, end in runs), columns), parts)


class ParallelExperts(torch.nn.Module):
    """This rank's share of every expert's hidden features. Every rank passes the same arguments.

    The ranks' sums are added in f32. The first rank has the bias of `down`.
    """

    partial_sum_type = torch.float32

    def __init__(self, layer: Experts, group: Any = None) -> None:
        super().__init__()
        if not isinstance(layer, Experts):
            raise TypeError(f"'layer' must be a swell.Experts, not {type(layer).__name__}")
        gate_up, down = layer.gate_up_proj.weight, layer.down_proj.weight
        rank, hidden = distributed.get_rank(group), down.shape[2]
        self.group, self.bounds = group, _bounds(down, hidden, group)
        begin, end = self.bounds[rank : rank + 2]
        in_halves = layer.gate_up_proj.in_halves
        runs = [(begin, end), (hidden + begin, hidden + end)] if in_halves else [(2 * begin, 2 * end)]
        bias = layer.gate_up_proj_bias
        if bias is not None:
            own = torch.cat([bias.detach()[:, slice(*run)] for run in runs], 1)
            bias = torch.nn.Parameter(own, bias.requires_grad)
        self.shard = Experts(
            _rows_of_each(gate_up, runs),
            down._cut(1, begin, end, (*down.shape[:2], end - begin)),
            bias,
            layer.down_proj_bias if rank == 0 else None,
            top_k=layer.top_k,
            **layer.settings,
        )

    def forward(self, x: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        x, weights = (_Exchange.apply(each, "copy", self.group, self.bounds) for each in (x, weights))
        share = self.shard._mix(x, indices, weights, self.partial_sum_type)
        return _Exchange.apply(share, "sum", self.group, self.bounds).to(x.dtype)
