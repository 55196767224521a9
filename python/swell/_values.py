"""The values of a kernel: tiles and indices."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias, overload

from . import _core
from ._dims import LOOPS, Dim
from ._errors import mistake

_UNKNOWN = "has no value while the kernel is traced"


def _operator(name: str, swapped: bool = False) -> Callable[["_Traced", "Operand"], "Tile"]:
    def method(self: "_Traced", other: "Operand") -> "Tile":
        return binary(name, other, self) if swapped else binary(name, self, other)

    return method


class _Traced:
    """What tiles and indices share. Each of these operators gives a tile."""

    __slots__ = ()
    __array_ufunc__ = None

    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")

    def __eq__(self, other: "Operand") -> "Tile":  # type: ignore[override]
        return binary("==", self, other)

    def __ne__(self, other: "Operand") -> "Tile":  # type: ignore[override]
        return binary("!=", self, other)

    def __truediv__(self, other: "Operand") -> "Tile":
        return _true_quotient(self, other)

    def __rtruediv__(self, other: "Operand") -> "Tile":
        return _true_quotient(other, self)

    def __rfloordiv__(self, other: "Operand") -> "Tile":
        return _round_down("/", other, self)

    def __rmod__(self, other: "Operand") -> "Tile":
        return _round_down("%", other, self)

    def __abs__(self) -> "Tile":
        return Tile(_core.unary("abs", handle_of(self)))

    def to(self, type: str) -> "Tile":
        """The nearest value of `type`, as `swell.cast`."""
        return Tile(_core.convert(handle_of(self), type, False))

    def __bool__(self) -> NoReturn:
        raise mistake(
            f"a tile or an index {_UNKNOWN}, so Python cannot test it. For `if`, write "
            "@swell.when(condition) or swell.branch, or for each element swell.select; for `and`, "
            "`or` and `not`, write &, | and ~; for min and max, swell.minimum and swell.maximum"
        )

    def __iter__(self) -> NoReturn:
        raise mistake(f"a tile or an index {_UNKNOWN}, so Python cannot loop on it; write {LOOPS}")

    def __index__(self) -> NoReturn:
        raise mistake(
            f"a tile or an index {_UNKNOWN}, so it is no Python number. For a loop, write {LOOPS}; "
            "to convert it, .to(type)"
        )


class Tile(_Traced):
    """One workgroup's block of elements along some dimensions, or a scalar along none."""

    __slots__ = ("_handle",)

    def __init__(self, handle: _core.Tile) -> None:
        self._handle = handle

    @property
    def dtype(self) -> str:
        """The elements' type."""
        return self._handle.type()

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)

    def __floordiv__(self, other: "Operand") -> "Tile":
        return _round_down("/", self, other)

    def __mod__(self, other: "Operand") -> "Tile":
        return _round_down("%", self, other)

    def __neg__(self) -> "Tile":
        return Tile(_core.unary("-", self._handle))

    def __invert__(self) -> "Tile":
        if self.dtype == "boolean":
            return Tile(_core.unary("!", self._handle))
        return self ^ (0xFFFFFFFF if self.dtype == "u32" else -1)

    def __repr__(self) -> str:
        return f"<tile of {self.dtype}>"


class Index(_Traced):
    """An exact integer that the compiler reasons about. `Index(tile)` takes an integer tile's elements.

    With another index or an int, `+`, `-` and `*` give an index, as do `//` and `%` by a positive int.
    """

    __slots__ = ("_handle",)

    def __init__(self, value: "int | Tile | Index | _core.Index") -> None:
        self._handle: _core.Index = value if isinstance(value, _core.Index) else index_of(value)

    @overload
    def __add__(self, other: "Index | int") -> "Index": ...
    @overload
    def __add__(self, other: Tile) -> Tile: ...
    def __add__(self, other: "Operand") -> "Index | Tile":
        return exact_or_tile("+", self, other)

    @overload
    def __sub__(self, other: "Index | int") -> "Index": ...
    @overload
    def __sub__(self, other: Tile) -> Tile: ...
    def __sub__(self, other: "Operand") -> "Index | Tile":
        return exact_or_tile("-", self, other)

    @overload
    def __mul__(self, other: "Index | int") -> "Index": ...
    @overload
    def __mul__(self, other: Tile) -> Tile: ...
    def __mul__(self, other: "Operand") -> "Index | Tile":
        return exact_or_tile("*", self, other)

    def __radd__(self, other: int) -> "Index":
        return exact_or_tile("+", other, self)

    def __rsub__(self, other: int) -> "Index":
        return exact_or_tile("-", other, self)

    def __rmul__(self, other: int) -> "Index":
        return exact_or_tile("*", other, self)

    def __neg__(self) -> "Index":
        return 0 - self

    def __floordiv__(self, divisor: int) -> "Index":
        return divide_index("/", self, divisor)

    def __mod__(self, divisor: int) -> "Index":
        return divide_index("%", self, divisor)

    def __repr__(self) -> str:
        return "<index>"


Operand: TypeAlias = _Traced | int | float


def handle_of(value: object) -> "_core.Tile | _core.Index | int | float":
    """An operand as the builder takes it."""
    if isinstance(value, Tile | Index):
        return value._handle
    if isinstance(value, Dim):
        value._is_no_number()
    if getattr(value, "ndim", 0) == 0 and hasattr(value, "__index__"):
        integer = operator.index(value)
        if not -(2**63) <= integer < 2**63:
            raise mistake(f"the number {integer} does not fit 64 bits")
        return int(integer)
    if getattr(value, "ndim", 0) == 0 and hasattr(value, "__float__"):
        return float(value)
    raise _wrong_kind(value, "a tile, an index or a number")


def tile_of(value: object) -> _core.Tile:
    if not isinstance(value, Tile):
        raise _wrong_kind(value, "a tile")
    return value._handle


def index_of(value: object) -> _core.Index:
    handle = handle_of(value)
    if isinstance(handle, float):
        raise _wrong_kind(value, "an integer")
    if isinstance(handle, _core.Tile):
        return _core.Index.of(handle)
    return _core.Index(handle) if isinstance(handle, int) else handle


def _wrong_kind(value: object, wanted: str) -> Exception:
    hint = "; swell.read(tensor) gives a tile" if type(value).__name__ == "Tensor" else ""
    return mistake(f"{wanted} is needed here, but got {type(value).__name__}{hint}")


def binary(name: str, a: object, b: object) -> Tile:
    return Tile(_core.binary(name, handle_of(a), handle_of(b)))


def exact_or_tile(name: str, a: object, b: object) -> Any:
    """An index if both operands are indices or ints; else a tile."""
    if all(isinstance(handle_of(each), _core.Index | int) for each in (a, b)):
        return Index(_core.index_binary(name, index_of(a), index_of(b)))
    return binary(name, a, b)


def divide_index(name: str, index: object, divisor: object) -> Index:
    handle = handle_of(divisor)
    if not isinstance(handle, int):
        raise mistake("an index divides only by a Python int; for other divisors, write index.to(i32)")
    return Index(_core.index_division(name, index_of(index), handle))


def _type_of(a: object, b: object) -> str:
    return a.dtype if isinstance(a, Tile) else b.dtype if isinstance(b, Tile) else "i32"


def _true_quotient(a: object, b: object) -> Tile:
    if _type_of(a, b)[0] in "iu":
        raise mistake("/ is for floats; write // to round down, or swell.divide to round toward zero")
    return binary("/", a, b)


def _round_down(name: str, a: object, b: object) -> Tile:
    """Python's `//` or `%`, from the language's, which round toward zero."""
    type = _type_of(a, b)
    if type[0] not in "iu":
        raise mistake(f"// and % are for integers, not {type}")
    if type[0] == "u":
        return binary(name, a, b)
    rest = binary("%", a, b)
    divisor = Tile(_core.full(type, [], handle_of(b))) if not isinstance(b, _Traced) else b
    is_high = ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0))
    result = rest if name == "%" else binary("/", a, b)
    lowered = result + divisor if name == "%" else result - 1
    return Tile(_core.select(is_high._handle, lowered._handle, result._handle))
