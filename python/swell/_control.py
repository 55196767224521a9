"""Loops and branches. A body is called once, to trace it; a decorated name becomes its result."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, overload

from . import _core
from ._errors import mistake
from ._operations import size
from ._values import Index, Tile, index_of, tile_of

Bound: TypeAlias = Index | Tile | int
Carried: TypeAlias = Tile | Sequence[Tile] | None
Body: TypeAlias = Callable[..., Carried]


def _handles(values: Carried) -> list[_core.Tile]:
    if values is None:
        return []
    return [tile_of(each) for each in (values if isinstance(values, list | tuple) else [values])]


def _shaped_like(model: Carried, handles: list[_core.Tile]) -> Any:
    tiles = tuple(Tile(handle) for handle in handles)
    return None if model is None else tiles[0] if isinstance(model, Tile) else tiles


def _step(body: Body, leading: list[Index], carried: list[_core.Tile]) -> list[_core.Tile]:
    results = _handles(body(*leading, *(Tile(handle) for handle in carried)))
    if len(results) != len(carried):
        raise mistake(
            f"the loop carries {len(carried)} value(s), but its body returns {len(results)}; "
            "return one for each in `init`"
        )
    return results


@overload
def iterate(
    dim: str, init: Tile, *, begin: Bound | None = None, end: Bound | None = None
) -> Callable[[Body], Tile]: ...
@overload
def iterate(
    dim: str, init: Sequence[Tile] | None = None, *, begin: Bound | None = None, end: Bound | None = None
) -> Callable[[Body], tuple[Tile, ...]]: ...
def iterate(
    dim: str, init: Carried = None, *, begin: Bound | None = None, end: Bound | None = None
) -> Callable[[Body], Any]:
    """Runs the decorated function for each tile of `dim`, or of its elements from `begin` up to `end`.

    The function takes one argument for each value in `init`, and returns their next values.
    """
    bounds = []
    if begin is not None or end is not None:
        bounds = [index_of(0 if begin is None else begin), index_of(size(dim) if end is None else end)]

    def trace(body: Body) -> Any:
        last = _core.iterate(dim, bounds, _handles(init), lambda carried: _step(body, [], carried))
        return _shaped_like(init, last)

    return trace


@overload
def repeat(begin: Bound, end: Bound, init: Tile) -> Callable[[Body], Tile]: ...
@overload
def repeat(
    begin: Bound, end: Bound, init: Sequence[Tile] | None = None
) -> Callable[[Body], tuple[Tile, ...]]: ...
def repeat(begin: Bound, end: Bound, init: Carried = None) -> Callable[[Body], Any]:
    """As `iterate`, with each counter from `begin` up to `end` as the function's first argument."""

    def trace(body: Body) -> Any:
        def step(counter: _core.Index, carried: list[_core.Tile]) -> list[_core.Tile]:
            return _step(body, [Index(counter)], carried)

        return _shaped_like(init, _core.repeat(index_of(begin), index_of(end), _handles(init), step))

    return trace


def repeat_while(condition: Callable[..., Tile], init: Carried = None) -> Callable[[Body], Any]:
    """As `iterate`, for as long as `condition`, which takes the carried values, gives a true scalar."""

    def holds(carried: list[_core.Tile]) -> _core.Tile:
        return tile_of(condition(*(Tile(handle) for handle in carried)))

    def trace(body: Body) -> Any:
        return _shaped_like(
            init, _core.repeat_while(holds, _handles(init), lambda each: _step(body, [], each))
        )

    return trace


def branch(condition: Tile, if_true: Callable[[], Carried], if_false: Callable[[], Carried]) -> Any:
    """Runs one of two functions, by a scalar condition, and gives what it returns."""
    returned: list[Carried] = []

    def side(body: Callable[[], Carried]) -> list[_core.Tile]:
        returned.append(body())
        return _handles(returned[-1])

    results = _core.branch(tile_of(condition), lambda: side(if_true), lambda: side(if_false))
    return _shaped_like(returned[0], results)


def when(condition: Tile) -> Callable[[Callable[[], None]], None]:
    """Runs the decorated function if the scalar `condition` holds."""
    return lambda body: branch(condition, body, lambda: None)
