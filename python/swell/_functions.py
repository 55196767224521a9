"""More functions on f32, and a tile's elements in other places. docs/language.md has their errors."""

from collections.abc import Mapping, Sequence

from . import _core
from ._dims import names_of
from ._values import Index, Operand, Tile, binary, handle_of, index_of, tile_of


def floor(value: Operand) -> Tile:
    """Exact."""
    return Tile(_core.unary("floor", handle_of(value)))


def ceil(value: Operand) -> Tile:
    """Exact."""
    return Tile(_core.unary("ceil", handle_of(value)))


def trunc(value: Operand) -> Tile:
    """Exact."""
    return Tile(_core.unary("trunc", handle_of(value)))


def round(value: Operand) -> Tile:
    """To the nearest integer, ties to even."""
    return Tile(_core.unary("round", handle_of(value)))


def sin(value: Operand) -> Tile:
    """For arguments of any size."""
    return Tile(_core.unary("sin", handle_of(value)))


def cos(value: Operand) -> Tile:
    """For arguments of any size."""
    return Tile(_core.unary("cos", handle_of(value)))


def log(value: Operand) -> Tile:
    """The natural logarithm. A GPU approximates it."""
    return Tile(_core.unary("log", handle_of(value)))


def rsqrt(value: Operand) -> Tile:
    """`1 / sqrt(value)`. A GPU approximates it."""
    return Tile(_core.unary("rsqrt", handle_of(value)))


def tanh(value: Operand) -> Tile:
    """A GPU approximates it."""
    return Tile(_core.unary("tanh", handle_of(value)))


def erf(value: Operand) -> Tile:
    """A GPU approximates it."""
    return Tile(_core.unary("erf", handle_of(value)))


def copysign(magnitude: Operand, sign: Operand) -> Tile:
    """The magnitude of the first with the sign of the second."""
    return binary("copysign", magnitude, sign)


def pow(base: Operand, exponent: Operand) -> Tile:
    """With the special cases of C's. A GPU approximates it."""
    return binary("pow", base, exponent)


def permute(value: Tile, *order: str | Sequence[str]) -> Tile:
    """The same tile with its dimensions in this order. The last one's neighbours go to neighbouring threads."""
    return Tile(_core.permute(tile_of(value), names_of(order)))


def slice(value: Tile, at: Mapping[str, Index | Tile | int]) -> Tile:
    """Takes dimensions at indices into the current tile. It gives zero where no such element exists."""
    return Tile(_core.slice(tile_of(value), [(dim, index_of(index)) for dim, index in at.items()]))


def reshape(value: Tile, dims: str | Sequence[str], to: str | Sequence[str]) -> Tile:
    """Replaces `dims` by `to`, with the elements of the two tiles in the same row-major order."""
    return Tile(_core.reshape(tile_of(value), names_of([dims]), names_of([to])))
