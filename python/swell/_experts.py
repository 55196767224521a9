"""The mixture of experts of the gpt-oss models."""

from typing import Any

import torch
from torch import Tensor

from ._errors import InputError
from ._linear import Linear
from ._matrix import MX_BLOCK, PackedMatrix


class GptOssExperts(torch.nn.Module):
    """transformers' module of that name, on MXFP4 stacks. It runs the chosen experts one by one."""

    STACKS = ("gate_up_proj", "down_proj")

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.alpha, self.limit = original.alpha, original.limit
        self.gate_up_proj_bias, self.down_proj_bias = original.gate_up_proj_bias, original.down_proj_bias
        self.gate_up_proj, self.down_proj = original.gate_up_proj, original.down_proj
        self.layers = torch.nn.ModuleDict()
        self._register_state_dict_hook(GptOssExperts._store_as_stacks)

    def hold(self, name: str, stack: PackedMatrix, activations: str) -> None:
        count, columns, rows = self.get_parameter(name).shape
        if stack.shape != (count, rows, columns) or stack.format != "mxfp4":
            raise InputError(f"'{name}' is {stack.format} {stack.shape}, not mxfp4 {(count, rows, columns)}")
        delattr(self, name)
        self.layers[name] = torch.nn.ModuleList(Linear(stack[i], None, activations) for i in range(count))

    def forward(self, hidden_states: Tensor, router_indices: Tensor, routing_weights: Tensor) -> Tensor:
        first: Any = self.layers["gate_up_proj"]
        second: Any = self.layers["down_proj"]
        result = torch.zeros_like(hidden_states)
        for expert in router_indices.unique().tolist():
            tokens, choice = torch.where(router_indices == expert)
            both = first[expert](hidden_states[tokens]) + self.gate_up_proj_bias[expert]
            gate, up = both[..., ::2].clamp(max=self.limit), both[..., 1::2].clamp(-self.limit, self.limit)
            output = second[expert]((up + 1) * (gate * torch.sigmoid(gate * self.alpha)))
            weighted = (output + self.down_proj_bias[expert]) * routing_weights[tokens, choice, None]
            result.index_add_(0, tokens, weighted.to(result.dtype))
        return result

    def _store_as_stacks(self, state: dict[str, Tensor], prefix: str, _: Any) -> None:
        for name in self.layers:
            keys = [key for key in state if key.startswith(f"{prefix}layers.{name}.")]
            data = torch.stack([state.pop(key) for key in keys if key.endswith("_packed")])
            state[f"{prefix}{name}_blocks"] = data.unflatten(-1, (-1, MX_BLOCK // 2))
            state[f"{prefix}{name}_scales"] = torch.stack([state.pop(key) for key in keys if key in state])
