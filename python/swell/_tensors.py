"""Reads, writes and shared tensors."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from . import _core
from ._dims import names_of
from ._errors import mistake
from ._kernel import Tensor, current_builder
from ._values import Index, Tile, index_of, tile_of

At: TypeAlias = Mapping[str, Index | Tile | int]


def _tensor_of(value: object) -> _core.Tensor:
    if not isinstance(value, Tensor):
        raise mistake(f"one of the kernel's tensors is needed here, but got {type(value).__name__}")
    return value._handle


def _access(at: At | None, mask: Tile | None, *flags: bool) -> _core.Access:
    coordinates = [(dim, index_of(index)) for dim, index in (at or {}).items()]
    return _core.Access.of(coordinates, None if mask is None else tile_of(mask), *map(bool, flags))


def read(
    tensor: Tensor,
    at: At | None = None,
    *,
    mask: Tile | None = None,
    volatile: bool = False,
    non_temporal: bool = False,
    unchecked: bool = False,
) -> Tile:
    """The current tile of `tensor`, decoded if it is encoded. Outside a plain tensor it reads zeros.

    `at={L: row}` takes a dimension at an index. Where `mask` is false, a plain tensor reads as zero.
    """
    access = _access(at, mask, volatile, non_temporal, unchecked)
    return Tile(_core.read(_tensor_of(tensor), access))


def write(
    tensor: Tensor,
    value: Tile,
    at: At | None = None,
    *,
    mask: Tile | None = None,
    volatile: bool = False,
    non_temporal: bool = False,
    unchecked: bool = False,
) -> None:
    """Writes the elements of `value` that exist and lie inside `tensor`. The types must be equal."""
    access = _access(at, mask, volatile, non_temporal, unchecked)
    _core.write(_tensor_of(tensor), tile_of(value), access)


def _atomic(
    name: str, tensor: Tensor, value: Tile, at: At | None, mask: Tile | None, unchecked: bool
) -> Tile:
    return Tile(
        _core.atomic(name, _tensor_of(tensor), tile_of(value), _access(at, mask, False, False, unchecked))
    )


def atomic_add(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """As `write`, but adds, indivisibly for each element, and gives what was there before."""
    return _atomic("add", tensor, value, at, mask, unchecked)


def atomic_min(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """As `atomic_add`, for i32, u32 and f32. A NaN in `value` wins."""
    return _atomic("min", tensor, value, at, mask, unchecked)


def atomic_max(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """As `atomic_add`, for i32, u32 and f32. A NaN in `value` wins."""
    return _atomic("max", tensor, value, at, mask, unchecked)


def atomic_and(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """As `atomic_add`, for i32 and u32."""
    return _atomic("and", tensor, value, at, mask, unchecked)


def atomic_or(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """As `atomic_add`, for i32 and u32."""
    return _atomic("or", tensor, value, at, mask, unchecked)


def atomic_xor(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """As `atomic_add`, for i32 and u32."""
    return _atomic("xor", tensor, value, at, mask, unchecked)


def atomic_exchange(
    tensor: Tensor, value: Tile, at: At | None = None, *, mask: Tile | None = None, unchecked: bool = False
) -> Tile:
    """Writes `value`, of i32, u32 or f32, and gives what it replaced."""
    return _atomic("exchange", tensor, value, at, mask, unchecked)


def _extents(shape: Sequence[Index | int] | None) -> list[_core.Index] | None:
    return None if shape is None else [index_of(extent) for extent in shape]


def shared_tensor(
    name: str,
    type: str,
    *dims: str | Sequence[str],
    shape: Sequence[Index | int] | None = None,
    padding: int = 0,
) -> Tensor:
    """A tensor of which each workgroup holds its own part in shared memory: by default, a tile."""
    return Tensor(current_builder().shared(name, type, names_of(dims), _extents(shape), padding))


def shared_view(
    name: str,
    parent: Tensor,
    type: str,
    *dims: str | Sequence[str],
    offset_bytes: Index | int,
    shape: Sequence[Index | int] | None = None,
    padding: int = 0,
) -> Tensor:
    """Some of a shared tensor's bytes as another shared tensor."""
    whole, offset = _tensor_of(parent), index_of(offset_bytes)
    return Tensor(current_builder().view(name, whole, type, names_of(dims), offset, _extents(shape), padding))
