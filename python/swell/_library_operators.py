"""A PyTorch operator `swell::NAME` for each kernel that `_library` calls. None has a gradient.

Its tensors come as one list. `inputs` and `outputs` say how they are grouped, as words of the form
NAME:FORM:RANK, where a form is a type or a packing; `sizes` has the shapes of all of them in turn.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _core
from ._library import Output, allocate, call_now, settings_text
from ._matrix import PackedMatrix, Packing, part_shapes
from ._operators import apart, is_traced


def _word(name: str, form: str | Packing, shape: Sequence[int]) -> str:
    return f"{name}:{form if isinstance(form, str) else '/'.join(form)}:{len(shape)}"


def _described(words: str, sizes: Iterator[int]) -> list[Output]:
    described = []
    for word in words.split():
        name, form, rank = word.split(":")
        shape = [next(sizes) for _ in range(int(rank))]
        described.append(Output(name, shape, Packing(*form.split("/")) if "/" in form else form))
    return described


def _grouped(described: Sequence[Output], tensors: Sequence[Tensor]) -> list[Any]:
    values: list[Any] = []
    first = 0
    for each in described:
        if isinstance(each.type, str):
            count = 1
            values.append(tensors[first])
        else:
            count = len(part_shapes(each.type, 32, 32))
            values.append(PackedMatrix(each.type, each.shape, tensors[first : first + count]))
        first += count
    return values


def _flat(values: Sequence[Any]) -> list[Tensor]:
    return [part for each in values for part in (each.parts if isinstance(each, PackedMatrix) else [each])]


def _constant(value: Any) -> Any:
    """A setting goes into the kernel's code, so a graph must not keep it symbolic."""
    if not torch.compiler.is_compiling() or not isinstance(
        value, int | float | torch.SymInt | torch.SymFloat
    ):
        return value
    return torch.fx.experimental.symbolic_shapes.guard_scalar(value)


def _define(name: str) -> Any:
    @torch.library.custom_op(f"swell::{name}", mutates_args=())
    def operator(
        tensors: list[Tensor], inputs: str, outputs: str, sizes: list[int], settings: str, device: str
    ) -> list[Tensor]:
        numbers = iter(sizes)
        given = _described(inputs, numbers)
        named = {each.name: value for each, value in zip(given, _grouped(given, tensors), strict=True)}
        return _flat(call_now(name, named, _described(outputs, numbers), settings, device or None))

    @operator.register_fake
    def _(tensors: list[Tensor], inputs: str, outputs: str, sizes: list[int], *rest: str) -> list[Tensor]:
        numbers = iter(sizes)
        _described(inputs, numbers)
        return _flat([allocate(tensors[0], each) for each in _described(outputs, numbers)])

    return operator


# These two have plainer signatures of their own.
_OPERATORS = {name: _define(name) for name in _core.Operator.names() if name not in ("quantize", "pack")}


def call(
    name: str,
    inputs: Mapping[str, Any],
    arrays: Sequence[Any],
    outputs: Sequence[Output],
    settings: Mapping[str, Any],
    device: str | None,
) -> list[Any]:
    """`arrays` has each input's first. A call that nothing traces goes past the dispatcher."""
    wants_gradient = torch.is_grad_enabled() and any(
        [getattr(each, "requires_grad", False) for each in arrays]
    )
    if not wants_gradient and not is_traced(arrays[0]):
        for each in outputs:
            if isinstance(each.out, Tensor):
                # Autograd must learn that a tensor which it has saved is no longer the same.
                torch.autograd.graph.increment_version(each.out)
        return call_now(name, inputs, outputs, settings_text(settings), device)
    text = settings_text({key: _constant(value) for key, value in settings.items()})
    tensors, words, sizes = [], [], []
    for key, value in inputs.items():
        parts, packing, shape = apart(value, key)
        tensors += parts
        words.append(_word(key, packing, shape))
        sizes += shape
    for each in outputs:
        sizes += list(each.shape)
    wanted = " ".join([_word(each.name, each.type, each.shape) for each in outputs])
    results = _grouped(outputs, _OPERATORS[name](tensors, " ".join(words), wanted, sizes, text, device or ""))
    return [
        result if each.out is None else each.out.copy_(result)
        for each, result in zip(outputs, results, strict=True)
    ]
