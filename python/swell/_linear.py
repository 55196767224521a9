"""A linear layer with frozen weights in a narrow format."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from . import _arrays, _operators
from ._errors import InputError
from ._experts import Experts
from ._frozen import Frozen
from ._gemm import gemm_for, settings_text, split_settings, with_format_of_a
from ._matrix import MX_BLOCK, MX_FORMATS, PackedMatrix, Packing, require_matrix, row_major_parts
from ._quantize import packing_for, quantize, unpack, wrap
from ._spelling import format_meant

_WIDE_TYPES = {"bf16": torch.bfloat16, "f16": torch.float16}


def _activation_packing(activations: str, weight: PackedMatrix) -> Packing | None:
    if activations in _WIDE_TYPES:
        return None
    if activations == "e4m3":
        return Packing("e4m3", scaling="row_block128" if "128" in weight.packing.scaling else "row")
    if activations not in MX_FORMATS:
        raise InputError(
            f"'activations' is {activations!r}; the choices are bf16, f16, e4m3, mxfp8 and mxfp4"
        )
    if weight.shape[1] % MX_BLOCK != 0:
        raise InputError(f"{activations} activations need a multiple of 32 features, not {weight.shape[1]}")
    return Packing(activations)


class Linear(Frozen):
    """`x @ weight.T + bias`, with x rounded to `activations` and the result in x's type.

    The weight is packed for whichever device the layer is on, and `half()` and the like leave it
    alone. Gradients flow to x and the bias. The state dict is in compressed-tensors' form.
    """

    bias: torch.nn.Parameter | None

    def __init__(
        self, weight: PackedMatrix, bias: Tensor | None = None, activations: str = "bf16", **settings: Any
    ) -> None:
        super().__init__()
        require_matrix(weight, "weight")
        if len(weight.shape) != 2:
            raise InputError(f"'weight' must be a matrix [out, in], but has the shape {weight.shape}")
        if bias is not None and tuple(bias.shape) != weight.shape[:1]:
            raise InputError(f"'bias' has the shape {tuple(bias.shape)}, but 'weight' has {weight.shape}")
        self.out_features, self.in_features = weight.shape
        self.activations = activations = format_meant(activations)
        self.settings = settings
        self._settings = settings_text(settings)
        self._rounded_to = _activation_packing(activations, weight)
        gemm_for(self._settings)
        self._hold(weight)
        if bias is not None and not isinstance(bias, torch.nn.Parameter):
            bias = torch.nn.Parameter(_arrays.move(bias, self.weight.device), requires_grad=False)
        self.register_parameter("bias", bias)

    @classmethod
    def from_float(
        cls,
        linear: torch.nn.Linear,
        weights: str = "mxfp4",
        activations: str = "bf16",
        scaling: str | None = None,
        scale_rule: str = "floor",
        **settings: Any,
    ) -> "Linear":
        """Quantizes a layer's weight, as `swell.quantize` does, and shares its bias."""
        if not isinstance(linear, torch.nn.Linear):
            raise TypeError(f"'linear' must be a torch.nn.Linear, not {type(linear).__name__}")
        return cls(
            quantize(linear.weight, weights, scaling, scale_rule), linear.bias, activations, **settings
        )

    def _packing_on(self, target: str, weight: PackedMatrix) -> Packing:
        settings = split_settings(with_format_of_a(self._settings, self.activations))
        return packing_for(weight.packing, target, settings)

    def forward(self, x: Tensor) -> Tensor:
        return self._multiply(x, x.dtype)

    def _multiply(self, x: Tensor, dtype: torch.dtype, to_warm_up: bool = False) -> Tensor:
        if x.ndim == 0 or x.shape[-1] != self.in_features or not x.is_floating_point():
            raise InputError(
                f"'x' is {x.dtype} {tuple(x.shape)}; the layer takes floats [..., {self.in_features}]"
            )
        rounded_to = self._rounded_to
        if rounded_to is None and x.dtype != _WIDE_TYPES[self.activations]:
            rounded_to = Packing(self.activations)
        shape, bias = (self.out_features, self.in_features), self.bias
        if _operators.needs_operator(x, None, bias):
            weight = PackedMatrix(self._packing, shape, self._raw_parts())
            return _operators.gemm_operator(x, weight, bias, dtype, self._settings, None, rounded_to)
        out = x.new_empty((*x.shape[:-1], self.out_features), dtype=dtype)
        operand = (self._packing, shape, self._raw_parts())
        return _operators.multiply_now(x, operand, bias, out, self._settings, None, rounded_to, to_warm_up)

    def _stored_names(self, prefix: str) -> list[str]:
        data = "weight_packed" if self._packing.format == "mxfp4" else "weight"
        count = len(row_major_parts(self._packing, self.out_features, self.in_features))
        return [prefix + data, prefix + "weight_scale"][:count]

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        parts = list(unpack(self.weight).parts)
        if self._packing.scaling == "row":
            parts[1] = parts[1][:, None]
        destination.update(zip(self._stored_names(prefix), parts, strict=True))
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *rest: Any
    ) -> None:
        names = self._stored_names(prefix)
        missing.extend(name for name in names if name not in state)
        if all(name in state for name in names):
            old = self.weight
            scales = state[names[1]] if len(names) > 1 else None
            new = wrap(state[names[0]], scales, old.format, shape=old.shape, scaling=old.packing.scaling)
            self._hold(new if old.data.is_meta else new.to(old.device))
        others = {name: value for name, value in state.items() if name not in names}
        super()._load_from_state_dict(others, prefix, metadata, strict, missing, *rest)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}, "
            f"weights={self._packing.format}, activations={self.activations}"
        )


def warm_up(
    model: torch.nn.Module, batch_sizes: Iterable[int] = range(1, 513), dtype: torch.dtype | None = None
) -> None:
    """Compiles and loads every kernel that the model's layers need for these numbers of tokens.

    `dtype` is that of the layers' inputs: by default that of the model's parameters, or bf16.
    """
    if dtype is None:
        dtype = next((each.dtype for each in model.parameters() if each.is_floating_point()), torch.bfloat16)
    sizes = sorted(set(batch_sizes))
    seen: set[Any] = set()
    for parent in (torch.nn.ModuleList([model]), *model.modules()):
        result_type = getattr(parent, "partial_sum_type", dtype)
        for layer in (each for each in parent.children() if isinstance(each, Linear)):
            weight, bias_type = layer.weight, getattr(layer.bias, "dtype", None)
            kind = (weight.packing, weight.shape, weight.device, layer.activations, layer._settings)
            if (kind, bias_type, result_type) in seen or not sizes:
                continue
            seen.add((kind, bias_type, result_type))
            x = torch.zeros(sizes[-1], layer.in_features, dtype=dtype, device=weight.device)
            with torch.no_grad():
                for size in sizes:
                    layer._multiply(x[:size], result_type, to_warm_up=True)
        for experts in (each for each in parent.children() if isinstance(each, Experts)):
            if (experts._kind(), None, result_type) not in seen and sizes:
                seen.add((experts._kind(), None, result_type))
                experts._warm_up(sizes, dtype, result_type)
