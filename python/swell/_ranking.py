"""The functions on the order of a tile's elements. They take f32, i32 or u32."""

from . import _core
from ._values import Tile, tile_of


def arg_max(value: Tile, dim: str) -> Tile:
    """The `position` of the first element that `max` would give, as i32."""
    return Tile(_core.reduce("arg_max", tile_of(value), dim))


def arg_min(value: Tile, dim: str) -> Tile:
    """The `position` of the first element that `min` would give, as i32."""
    return Tile(_core.reduce("arg_min", tile_of(value), dim))


def top_k(value: Tile, dim: str, ranks: str) -> tuple[Tile, Tile]:
    """The current tile's largest elements along `dim`, in falling order along `ranks`, and their positions.

    NaN comes first, and of equal elements the earlier. Ranks beyond the last element get 0 and -1.
    """
    values, positions = _core.top_k(tile_of(value), dim, ranks)
    return Tile(values), Tile(positions)


def prefix_sum(value: Tile, dim: str) -> Tile:
    """For each element of the current tile, the sum of itself and those before it along `dim`."""
    return Tile(_core.reduce("prefix_sum", tile_of(value), dim))
