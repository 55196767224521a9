"""A module that holds a packed matrix."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _arrays
from ._matrix import PackedMatrix, Packing

_BUFFERS = ("packed_data", "packed_scales")


class Frozen(torch.nn.Module):
    """Its weight is packed for whichever device it is on, and `half()` and the like leave it alone."""

    def _packing_on(self, target: str, weight: PackedMatrix) -> Packing:
        raise NotImplementedError

    def _hold(self, weight: PackedMatrix) -> None:
        if weight.device is None:
            weight = weight.to("cpu")
        if not weight.data.is_meta:
            weight = weight._laid_out(self._packing_on(_arrays.target_of(weight.device), weight))
        self._packing, self._shape = weight.packing, weight.shape
        self._part_types = [part.dtype for part in weight.parts]
        for name, part in zip(_BUFFERS, (weight.data, weight.scales), strict=True):
            # As integers, which `Module.to` does not convert.
            raw = None if part is None else _arrays.view_as(part, f"i{8 * part.element_size()}")
            self.register_buffer(name, raw, persistent=False)

    def _raw_parts(self) -> tuple[Any, ...]:
        data, scales = self._buffers["packed_data"], self._buffers["packed_scales"]
        return (data,) if scales is None else (data, scales)

    @property
    def weight(self) -> PackedMatrix:
        """The weight as it is packed now."""
        parts = [part.view(type) for part, type in zip(self._raw_parts(), self._part_types, strict=True)]
        return PackedMatrix(self._packing, self._shape, parts)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Frozen":
        before = self.weight.device
        super()._apply(fn, recurse)
        if self.weight.device != before:
            self._hold(self.weight)
        return self
