"""The one way from Python to the library's kernels other than gemm."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _arrays, _core
from ._arrays import Array
from ._errors import InputError
from ._matrix import PackedMatrix, Packing, part_shapes

_WITH_X = ("tile", "waves")

OPERATOR_MAKERS: dict[str, Callable[[list[str]], _core.Operator]] = {}
"""For kernels that take more than their settings can spell."""


class Output(NamedTuple):
    """What a call writes. Python states it, so that sizes which torch.compile traces stay symbolic."""

    name: str
    shape: Sequence[int]
    type: str | Packing
    out: Array | None = None


def settings_text(settings: Mapping[str, Any]) -> str:
    """Settings as the command line spells them, with semicolons between."""
    words = []
    for key, value in settings.items():
        if isinstance(value, bool):
            value = "on" if value else "off"
        elif type(value) in (tuple, list):
            is_sizes = key in _WITH_X or (len(value) > 0 and isinstance(value[0], int))
            value = ("x" if is_sizes else ",").join([str(each) for each in value]) or "none"
        if value is not None:
            words.append(f"{key}={value}")
    return ";".join(words)


def split_settings(settings: str) -> list[str]:
    return settings.split(";") if settings else []


def type_of(array: Array, name: str = "x") -> str:
    """Swell's name for the type of an argument's elements."""
    _arrays.require_array(array, name)
    return _arrays.type_name(array.dtype, name)


@functools.cache
def operator_for(name: str, settings: str) -> _core.Operator:
    """Kept for good, since a captured graph may hold its kernels."""
    make = OPERATOR_MAKERS.get(name, functools.partial(_core.Operator, name))
    return make(split_settings(settings))


def allocate(like: Array, output: Output) -> Any:
    if isinstance(output.type, str):
        return _arrays.empty(like, output.shape, output.type)
    specs = part_shapes(output.type, math.prod(output.shape[:-1]), output.shape[-1])
    return PackedMatrix(
        output.type, output.shape, [_arrays.empty(like, shape, type) for type, shape in specs]
    )


def _operand(value: Any) -> Any:
    return (value.packing, value.shape, value.parts) if isinstance(value, PackedMatrix) else value


def call_now(
    name: str, inputs: Mapping[str, Any], outputs: Sequence[Output], settings: str, device: str | None
) -> list[Any]:
    """`call` with its arguments checked, and past PyTorch's dispatcher."""
    first = next(iter(inputs.values()))
    like = first.data if isinstance(first, PackedMatrix) else first
    results = [allocate(like, each) if each.out is None else each.out for each in outputs]
    operator_for(name, settings).call(
        {key: _operand(value) for key, value in inputs.items()},
        {each.name: _operand(value) for each, value in zip(outputs, results, strict=True)},
        device,
    )
    return results


def call(
    name: str,
    inputs: Mapping[str, Any],
    outputs: Sequence[Output],
    settings: Mapping[str, Any],
    device: str | None = None,
) -> list[Any]:
    """Runs a library kernel, and gives its outputs, which are of the first input's library.

    An input is an array, a PackedMatrix or None. For arrays on the host, `device` can name a simulator
    or a GPU.
    """
    given = {key: value for key, value in inputs.items() if value is not None}
    arrays = [value.data if isinstance(value, PackedMatrix) else value for value in given.values()]
    for key, array in zip(given, arrays, strict=True):
        _arrays.require_array(array, key)
    for each in outputs:
        if each.out is None:
            continue
        if (type_of(each.out, "out"), tuple(each.out.shape)) != (each.type, tuple(each.shape)):
            raise InputError(
                f"'out' is {type_of(each.out)} {tuple(each.out.shape)}, "
                f"but {name} writes {each.type} {tuple(each.shape)}"
            )
    if not _arrays.is_torch(arrays[0]):
        return call_now(name, given, outputs, settings_text(settings), device)
    from . import _library_operators

    return _library_operators.call(name, given, arrays, outputs, settings, device)
