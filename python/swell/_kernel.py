"""Kernels: Python functions whose annotations declare their tensors."""

import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, overload

from . import _core
from ._dims import names_of
from ._errors import caller, mistake
from ._matrix import MX_FORMATS, Packing
from ._schedule import Schedule
from ._spelling import format_meant, target_meant
from ._values import Index, Tile, index_of, tile_of

in_place = "in_place"
"""Ends the annotation of an output that may be the very same view as an input."""

_thread = threading.local()


class Part(NamedTuple):
    """One of the arrays in which an encoded tensor is stored."""

    suffix: str
    type: str
    shape: Sequence[Index | int]


class Encoded:
    """The arrays of a tensor in an `Encoding`, as a call takes them."""

    def __init__(self, shape: Sequence[int], parts: Sequence[Any]) -> None:
        self._operand = (None, tuple(shape), tuple(parts))


class Encoding(NamedTuple):
    """How a tensor's elements are stored. `read` inlines `decode`.

    `parts(*sizes)` lists the arrays. `decode(read_part, *positions)` gives the elements, where
    `read_part(number, *indices)` reads one of them.
    """

    name: str
    size_multiples: Sequence[int]
    parts: Callable[..., Sequence[Part]]
    decode: Callable[..., Tile]

    def __call__(self, shape: Sequence[int], *arrays: Any) -> Encoded:
        """An argument of these sizes, with one array for each part."""
        return Encoded(shape, arrays)

    def _handle(self) -> _core.Encoding:
        def parts(sizes: list[_core.Index]) -> list[tuple[str, str, list[_core.Index]]]:
            listed = self.parts(*map(Index, sizes))
            return [(suffix, type, list(map(index_of, shape))) for suffix, type, shape in listed]

        def decode(read: Callable[..., _core.Tile], positions: list[_core.Index]) -> _core.Tile:
            def read_part(number: int, *indices: Index | int) -> Tile:
                return Tile(read(number, list(map(index_of, indices))))

            return tile_of(self.decode(read_part, *map(Index, positions)))

        return _core.Encoding.of(self.name, list(self.size_multiples), parts, decode)


class Declaration(NamedTuple):
    """What `Tensor[...]` says."""

    dims: list[str]
    stored_as: str | Packing | Encoding
    in_place: bool
    place: tuple[str, int]


class Tensor:
    """An array that a kernel reads or writes.

    A parameter is annotated `Tensor[M, K, bf16]`: its dimensions, then a type, a format, a `Packing`
    or an `Encoding`. The tensors that a kernel writes are its outputs.
    """

    def __init__(self, handle: _core.Tensor) -> None:
        self._handle = handle

    def __class_getitem__(cls, items: Any) -> Declaration:
        *dims, stored_as = items if type(items) is tuple else (items,)
        is_in_place = stored_as == in_place and bool(dims)
        if is_in_place:
            stored_as = dims.pop()
        if isinstance(stored_as, str):
            stored_as = format_meant(stored_as)
        if stored_as in MX_FORMATS:
            stored_as = Packing(stored_as)
        if type(stored_as) not in (str, Packing, Encoding):
            raise mistake(f"Tensor[...] must end with a type or a format, as bf16, not {stored_as!r}")
        return Declaration(names_of(dims), stored_as, is_in_place, caller())


def current_builder() -> _core.Builder:
    builder: _core.Builder | None = getattr(_thread, "builder", None)
    if builder is None:
        raise mistake("no kernel is being traced; call this inside a function under @swell.kernel")
    return builder


class Kernel:
    """What a kernel computes. Each `compile` or `jit` traces its function anew."""

    def __init__(
        self,
        function: Callable[..., None],
        schedule: Schedule | Mapping[str, Schedule] | None,
        scope: Mapping[str, Any],
    ) -> None:
        self.function = function
        self.name: str = function.__name__
        self.schedule = schedule
        self.__doc__ = function.__doc__
        code = function.__code__
        self.tensors = {name: self._declaration(name, scope) for name in code.co_varnames[: code.co_argcount]}

    def _declaration(self, name: str, scope: Mapping[str, Any]) -> Declaration:
        place = (self.function.__code__.co_filename, self.function.__code__.co_firstlineno)
        annotation = self.function.__annotations__.get(name)
        if isinstance(annotation, str):
            annotation = eval(annotation, self.function.__globals__, scope)
            if isinstance(annotation, Declaration):
                annotation = annotation._replace(place=place)
        if not isinstance(annotation, Declaration):
            raise mistake(f"the parameter {name} needs an annotation, as Tensor[M, K, bf16]", place)
        if name in ("device", "stream"):
            raise mistake(f"a call takes `{name}` as an option; rename the tensor", place)
        return annotation

    def schedule_for(self, target: str) -> Schedule:
        """The kernel's own schedule. `cpu` takes only tile sizes, so for it any will do."""
        own = self.schedule
        if isinstance(own, Mapping):
            own = {target_meant(key): each for key, each in own.items()}
            own = own.get(target_meant(target), next(iter(own.values()), None) if target == "cpu" else None)
        if own is None:
            raise mistake(f"the kernel {self.name} has no schedule of its own for {target}; pass one")
        return own

    def trace(self) -> _core.Kernel:
        """Runs the function, recording what it does."""
        outer = getattr(_thread, "builder", None)
        builder = _thread.builder = _core.Builder(self.name)
        try:
            tensors = []
            for name, (dims, stored_as, is_in_place, place) in self.tensors.items():
                kind = stored_as._handle() if isinstance(stored_as, Encoding) else stored_as
                tensors.append(Tensor(builder.declare(name, kind, dims, is_in_place, place)))
            returned: object = self.function(*tensors)
            if returned is not None:
                raise mistake(f"the kernel {self.name} returns a value; swell.write it to a tensor")
            return builder.finish()
        finally:
            builder.close()
            _thread.builder = outer

    def __call__(self, *_: object, **__: object) -> None:
        raise mistake(f"{self.name} must be compiled first: call what swell.compile or swell.jit gives")


@overload
def kernel(function: Callable[..., None], /) -> Kernel: ...
@overload
def kernel(*, schedule: Schedule | Mapping[str, Schedule]) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(
    function: Callable[..., None] | None = None,
    /,
    *,
    schedule: Schedule | Mapping[str, Schedule] | None = None,
) -> Kernel | Callable[[Callable[..., None]], Kernel]:
    """Makes a function a kernel. `schedule` is its default: one, or one for each target."""
    # Annotations that are kept as text may name the enclosing function's variables.
    scope = sys._getframe(1).f_locals
    if function is None:
        return lambda decorated: Kernel(decorated, schedule, scope)
    return Kernel(function, schedule, scope)
