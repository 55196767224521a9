"""Dimensions, and promises about their sizes."""

from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from ._errors import mistake

LOOPS = "swell.iterate(dim) over a dimension's tiles, or swell.repeat(begin, end) over a counter"


class Assumption(NamedTuple):
    """A promise about a size, written `K % 256 == 0`. Every launch checks it."""

    dim: str
    divisor: int
    remainder: int = 0

    def __str__(self) -> str:
        return f"{self.dim}%{self.divisor}=={self.remainder}"


class _Remainder:
    def __init__(self, dim: str, divisor: int) -> None:
        self.dim, self.divisor = dim, divisor

    def __eq__(self, remainder: int) -> Assumption:  # type: ignore[override]
        return Assumption(self.dim, self.divisor, remainder)


class Dim(str):
    """A named dimension. It is its name, so wherever one is wanted a string will do."""

    def __mod__(self, divisor: int) -> _Remainder:  # type: ignore[override]
        return _Remainder(self, divisor)

    def _is_no_number(self, *_: object) -> NoReturn:
        raise mistake(f"{self} is a dimension; its length is swell.size({self}), and a loop is {LOOPS}")

    __index__ = __iter__ = __mul__ = __rmul__ = __sub__ = __floordiv__ = _is_no_number


def dims(names: str) -> tuple[Dim, ...]:
    """A dimension for each word: `M, N, K = dims("M N K")`."""
    return tuple(Dim(name) for name in names.replace(",", " ").split())


def names_of(given: Iterable[str | Iterable[str]]) -> list[str]:
    """Dimensions that were passed one by one, or as a list."""
    names: list[str] = []
    for each in given:
        names.extend(each if isinstance(each, list | tuple) else [each])  # type: ignore[list-item]
    for name in names:
        if not isinstance(name, str):
            raise mistake(f"{name!r} is used as a dimension; make those with swell.dims")
    return names
