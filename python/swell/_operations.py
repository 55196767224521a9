"""The functions on tiles and indices. docs/language.md has their exact meanings."""

from collections.abc import Sequence
from typing import overload

from . import _core
from ._dims import names_of
from ._values import Index, Operand, Tile, binary, divide_index, exact_or_tile, handle_of, index_of, tile_of


def full(type: str, *dims: str | Sequence[str], value: Operand) -> Tile:
    """A tile with `value` in every element."""
    return Tile(_core.full(type, names_of(dims), handle_of(value)))


def zeros(type: str, *dims: str | Sequence[str]) -> Tile:
    """A tile of zeros."""
    return full(type, *dims, value=0)


def broadcast(value: Operand, *dims: str | Sequence[str]) -> Tile:
    """`value` repeated along those of `dims` that it lacks."""
    return Tile(_core.broadcast(handle_of(value), names_of(dims)))


def cast(value: Operand, type: str) -> Tile:
    """The nearest value of `type`, ties to even. Floats become integers toward zero, saturating."""
    return Tile(_core.convert(handle_of(value), type, False))


def bitcast(value: Operand, type: str) -> Tile:
    """The same bits as another type of the same size."""
    return Tile(_core.convert(handle_of(value), type, True))


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Tile:
    """Picks element by element."""
    return Tile(_core.select(handle_of(condition), handle_of(if_true), handle_of(if_false)))


@overload
def minimum(a: Index | int, b: Index | int) -> Index: ...  # type: ignore[overload-overlap]
@overload
def minimum(a: Operand, b: Operand) -> Tile: ...
def minimum(a: Operand, b: Operand) -> Index | Tile:
    """The smaller, or NaN if either is. Of indices and ints it is an index."""
    return exact_or_tile("min", a, b)


@overload
def maximum(a: Index | int, b: Index | int) -> Index: ...  # type: ignore[overload-overlap]
@overload
def maximum(a: Operand, b: Operand) -> Tile: ...
def maximum(a: Operand, b: Operand) -> Index | Tile:
    """The larger, or NaN if either is. Of indices and ints it is an index."""
    return exact_or_tile("max", a, b)


def divide(a: Operand, b: Operand) -> Tile:
    """The quotient. For integers it rounds toward zero, and is cheaper than `//`."""
    return binary("/", a, b)


def remainder(a: Operand, b: Operand) -> Tile:
    """`a - divide(a, b) * b`, for integers."""
    return binary("%", a, b)


def fma(a: Operand, b: Operand, c: Operand) -> Tile:
    """On f32: a * b + c, rounded once."""
    return Tile(_core.fma(handle_of(a), handle_of(b), handle_of(c)))


def sqrt(value: Operand) -> Tile:
    """On f32, correctly rounded."""
    return Tile(_core.unary("sqrt", handle_of(value)))


def exp(value: Operand) -> Tile:
    """On f32. A GPU approximates it."""
    return Tile(_core.unary("exp", handle_of(value)))


def exp2(value: Operand) -> Tile:
    """On f32. A GPU approximates it."""
    return Tile(_core.unary("exp2", handle_of(value)))


def exp2_normal(value: Operand) -> Tile:
    """As `exp2`, but zero where that is below 2**-126, which makes it one instruction on a GPU."""
    return Tile(_core.unary("exp2_normal", handle_of(value)))


def log2(value: Operand) -> Tile:
    """On f32. A GPU approximates it."""
    return Tile(_core.unary("log2", handle_of(value)))


def reciprocal(value: Operand) -> Tile:
    """On f32. A GPU approximates it."""
    return Tile(_core.unary("reciprocal", handle_of(value)))


def sigmoid(value: Operand) -> Tile:
    """On f32. A GPU approximates it."""
    return Tile(_core.unary("sigmoid", handle_of(value)))


def scaled(value: Tile, factor: Operand) -> Tile:
    """`value` times an f32 factor. As an operand of `mma` it stays narrow, and the sums are scaled."""
    return Tile(_core.scaled(tile_of(value), handle_of(factor)))


def block_scaled(data: Tile, scales: Tile, position: Index) -> Tile:
    """An MX format's numbers, from FP4 bytes or e4m3 and the E8M0 byte of each element's block."""
    return Tile(_core.block_scaled(tile_of(data), tile_of(scales), index_of(position)))


def mma(a: Tile, b: Tile, accumulator: Tile) -> Tile:
    """The f32 `accumulator` plus the sum of a * b over the one dimension that it lacks."""
    return Tile(_core.mma(tile_of(a), tile_of(b), tile_of(accumulator)))


def sum(value: Tile, dim: str) -> Tile:
    """The sum of the current tile's elements along `dim`."""
    return Tile(_core.reduce("sum", tile_of(value), dim))


def max(value: Tile, dim: str) -> Tile:
    """The largest of the current tile's elements along `dim`."""
    return Tile(_core.reduce("max", tile_of(value), dim))


def min(value: Tile, dim: str) -> Tile:
    """The smallest of the current tile's elements along `dim`."""
    return Tile(_core.reduce("min", tile_of(value), dim))


def named(name: str, value: Tile) -> Tile:
    """Gives `value` a name, by which a schedule can stage it."""
    return Tile(_core.named(name, tile_of(value)))


def ceil_div(index: Index | int, divisor: int) -> Index:
    """The quotient rounded up."""
    return divide_index("ceil_div", index, divisor)


def size(dim: str) -> Index:
    """The whole length of a dimension."""
    return Index(_core.index_along("size", dim))


def tile_size(dim: str) -> Index:
    """The length of a tile, as the schedule sets it."""
    return Index(_core.index_along("tile_size", dim))


def origin(dim: str) -> Index:
    """Where the current tile starts: the workgroup's, or inside `iterate(dim)` the step's."""
    return Index(_core.index_along("origin", dim))


def extent(dim: str) -> Index:
    """How many of the current tile's elements exist."""
    return Index(_core.index_along("extent", dim))


def position(dim: str) -> Index:
    """Each element's coordinate along `dim`."""
    return Index(_core.index_along("position", dim))


def local_position(dim: str) -> Index:
    """Each element's coordinate inside its tile."""
    return Index(_core.index_along("local_position", dim))
