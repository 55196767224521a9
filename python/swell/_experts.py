"""A layer of gated experts with frozen weights in a narrow format."""

from typing import Any

import torch
from torch import Tensor

from . import _arrays
from ._errors import InputError
from ._frozen import Frozen
from ._matrix import MX_BLOCK, PackedMatrix, Packing, require_matrix, row_major_parts
from ._moe import has_halves, lies_natively, moe
from ._quantize import dequantize, packing_for, unpack, wrap

# As transformers calls them.
STACKS = ("gate_up_proj", "down_proj")
_ALPHA, _LIMIT = 1.702, 7.0


class _Stack(Frozen):
    def __init__(self, weight: PackedMatrix, in_halves: bool) -> None:
        super().__init__()
        self.in_halves = in_halves
        self._hold(weight)

    def _packing_on(self, target: str, weight: PackedMatrix) -> Packing:
        return (
            packing_for(weight.packing, target, [])
            if lies_natively(weight, self.in_halves)
            else weight.packing
        )

    @property
    def operand(self) -> PackedMatrix:
        """The weight, as `moe` takes it with no more packing."""
        return PackedMatrix(self._packing, self._shape, self.weight.parts, is_final=True)

    def stored_names(self, name: str) -> list[str]:
        endings = ("_blocks", "_scales") if self._packing.format == "mxfp4" else ("", "_scale")
        return [name + ending for ending in endings[: len(row_major_parts(self._packing, 0, 0))]]

    def stored(self) -> list[Tensor]:
        """MXFP4 is in gpt-oss's form. Scales that a row has to itself have the stack's first two axes."""
        data, *scales = unpack(self.weight).parts
        data = data.unflatten(0, self._shape[:2])
        if self._packing.format == "mxfp4":
            data = data.unflatten(-1, (-1, MX_BLOCK // 2))
        is_shared = self._packing.scaling in ("tensor", "block128")
        return [data, *(each if is_shared else each.unflatten(0, self._shape[:2]) for each in scales)]

    def restore(self, tensors: list[Tensor]) -> None:
        old = self.weight
        data, scales = tensors[0].flatten(2).flatten(0, 1), tensors[1] if len(tensors) > 1 else None
        if scales is not None and old.packing.scaling not in ("tensor", "block128"):
            scales = scales.flatten(0, 1)
        flat = wrap(data, scales, old.format, shape=old._operand[1], scaling=old.packing.scaling)
        new = PackedMatrix(flat.packing, old.shape, flat.parts)
        self._hold(new if old.data.is_meta else new.to(old.device))


class _Differentiable(torch.autograd.Function):
    """The backward pass decodes the weights, and goes through the chosen experts one by one in PyTorch."""

    @staticmethod
    def forward(ctx: Any, layer: "Experts", dtype: torch.dtype, *tensors: Any) -> Tensor:
        ctx.layer = layer
        ctx.save_for_backward(*tensors)
        return layer._run(dtype, *tensors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[2:]
        tensors = [
            each if each is None else each.detach().requires_grad_(is_needed)
            for each, is_needed in zip(ctx.saved_tensors, needed, strict=True)
        ]
        with torch.enable_grad():
            result = ctx.layer._one_by_one(*tensors)
        wanted = [each for each, is_needed in zip(tensors, needed, strict=True) if is_needed]
        found = iter(
            torch.autograd.grad(result, wanted, gradient.float(), materialize_grads=True)
            if result.requires_grad
            else map(torch.zeros_like, wanted)
        )
        return None, None, *(next(found) if is_needed else None for is_needed in needed)


class Experts(torch.nn.Module):
    """`swell.moe` on stacks [E, 2 I, H] and [E, H, I], called as transformers' experts are.

    x is rounded to bf16, and the result has x's type. Gradients flow to x, the routing weights and the
    biases. `top_k` is the number of choices that `warm_up` prepares for.
    """

    gate_up_proj_bias: torch.nn.Parameter | None
    down_proj_bias: torch.nn.Parameter | None

    def __init__(
        self,
        gate_up: PackedMatrix,
        down: PackedMatrix,
        gate_up_bias: Tensor | None = None,
        down_bias: Tensor | None = None,
        *,
        top_k: int,
        activation: str = "silu",
        gates: str | None = None,
        alpha: float = _ALPHA,
        limit: float = _LIMIT,
        **settings: Any,
    ) -> None:
        super().__init__()
        require_matrix(gate_up, "gate_up")
        require_matrix(down, "down")
        if len(down.shape) != 3 or gate_up.shape != (down.shape[0], 2 * down.shape[2], down.shape[1]):
            raise InputError(
                f"'gate_up' and 'down' must be [E, 2 I, H] and [E, H, I], not {gate_up.shape} and {down.shape}"
            )
        self.top_k = top_k
        self.settings = {"activation": activation, "gates": gates, "alpha": alpha, "limit": limit, **settings}
        self.gate_up_proj, self.down_proj = (
            _Stack(gate_up, has_halves(activation, gates)),
            _Stack(down, False),
        )
        for name, bias in zip(STACKS, (gate_up_bias, down_bias), strict=True):
            if bias is not None and not isinstance(bias, torch.nn.Parameter):
                bias = torch.nn.Parameter(
                    _arrays.move(bias, self.down_proj.weight.device), requires_grad=False
                )
            self.register_parameter(f"{name}_bias", bias)

    def forward(self, x: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        return self._mix(x, indices, weights, x.dtype)

    def _mix(self, x: Tensor, indices: Tensor, weights: Tensor, dtype: torch.dtype) -> Tensor:
        if not x.is_floating_point():
            raise InputError(f"'x' is {x.dtype}; the layer takes floats")
        tensors = (x, indices, weights, self.gate_up_proj_bias, self.down_proj_bias)
        if torch.is_grad_enabled() and any([each is not None and each.requires_grad for each in tensors]):
            return _Differentiable.apply(self, dtype, *tensors)
        return self._run(dtype, *tensors)

    def _run(self, dtype: torch.dtype, x: Tensor, indices: Tensor, weights: Tensor, *biases: Any) -> Tensor:
        result = moe(
            x.to(torch.bfloat16).contiguous(),
            self.gate_up_proj.operand,
            self.down_proj.operand,
            indices=indices,
            weights=weights,
            gate_up_bias=biases[0],
            down_bias=biases[1],
            out_dtype="bf16" if dtype == torch.bfloat16 else "f32",
            **self.settings,
        )
        return result.to(dtype)

    def _one_by_one(self, x: Tensor, indices: Tensor, weights: Tensor, *biases: Any) -> Tensor:
        # f16 lacks the range of the scales.
        dtype = torch.bfloat16 if x.dtype == torch.bfloat16 else torch.float32
        stacks = [dequantize(each.weight, dtype) for each in (self.gate_up_proj, self.down_proj)]

        def product(rows: Tensor, which: int, expert: int) -> Tensor:
            sums = (rows.to(dtype) @ stacks[which][expert].T).float()
            return sums if biases[which] is None else sums + biases[which][expert]

        result = torch.zeros_like(x, dtype=torch.float32)
        for expert in indices[(indices >= 0) & (indices < len(stacks[0]))].unique().tolist():
            place = torch.where(indices == expert)
            both = product(x[place[:-1]], 0, expert)
            gate, up = both.chunk(2, -1) if self.gate_up_proj.in_halves else (both[:, ::2], both[:, 1::2])
            if self.settings["activation"] == "silu":
                hidden = torch.nn.functional.silu(gate) * up
            else:
                limit = self.settings["limit"]
                gate = gate.clamp(max=limit)
                hidden = gate * torch.sigmoid(gate * self.settings["alpha"]) * (up.clamp(-limit, limit) + 1)
            result.index_put_(
                place[:-1], product(hidden, 1, expert) * weights[place][:, None], accumulate=True
            )
        return result

    def _kind(self) -> str:
        """Layers of one kind run the same kernels."""
        biases = [getattr(each, "dtype", None) for each in (self.gate_up_proj_bias, self.down_proj_bias)]
        return str((self.gate_up_proj.weight, self.down_proj.weight, biases, self.top_k, self.settings))

    @torch.no_grad()
    def _warm_up(self, sizes: list[int], dtype: torch.dtype, result_type: torch.dtype) -> None:
        down = self.down_proj.weight
        x = torch.zeros(sizes[-1], down.shape[1], dtype=dtype, device=down.device)
        # No token has an expert, so the products have nothing to do.
        indices = torch.full((sizes[-1], self.top_k), -1, device=down.device)
        for size in sizes:
            self._mix(x[:size], indices[:size], indices[:size].to(dtype), result_type)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name in STACKS:
            stack = getattr(self, name)
            destination.update(zip(stack.stored_names(prefix + name), stack.stored(), strict=True))
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *rest: Any
    ) -> None:
        others = dict(state)
        for name in STACKS:
            stack = getattr(self, name)
            names = stack.stored_names(prefix + name)
            missing.extend(each for each in names if each not in state)
            if all([others.pop(each, None) is not None for each in names]):
                stack.restore([state[each] for each in names])
        super()._load_from_state_dict(others, prefix, metadata, strict, missing, *rest)

    def extra_repr(self) -> str:
        experts, features, hidden = self.down_proj._shape
        return (
            f"experts={experts}, features={features}, hidden={hidden}, "
            f"weights={self.down_proj._packing.format}, activation={self.settings['activation']}"
        )
