"""Printing from a kernel, and capturing that as arrays."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from . import _core
from ._arrays import Array, numpy_type
from ._errors import mistake
from ._values import Operand, handle_of


def print(label: str, value: Operand, *, capacity: int = 0) -> None:
    """In a kernel: hands a tile, an index (as i64) or a number to the host.

    The call of the kernel then waits for it and writes what it printed to `sys.stdout`: workgroup by
    workgroup, and in each in program order. `capacity` is how many times one call may run this with
    nothing lost; 0 means as many tiles as have 2^22 elements, from 16 to 4096.
    """
    if not isinstance(label, str):
        raise mistake(f'swell.print takes a label first, as in print("sum", value), not {label!r}')
    if not hasattr(capacity, "__index__") or abs(capacity) >= 2**63:
        raise mistake(f"the capacity of print '{label}' is {capacity!r}; give a whole number of tiles")
    _core.print(label, handle_of(value), capacity)


class Printed(NamedTuple):
    """What one `print` gave in one workgroup at one time."""

    label: str
    file: str
    line: int
    origin: dict[str, int]
    """Where the current tile starts: along the grid's dimensions, then along the enclosing loops'."""
    steps: tuple[int, ...]
    """The step of each enclosing loop, counted from 0, outermost first."""
    dims: tuple[str, ...]
    value: Array
    """The elements that exist, as a NumPy array along `dims`."""


@contextlib.contextmanager
def capture() -> Iterator[list[Printed]]:
    """Gives a list, which when the block ends receives what this thread's kernels printed in it.

    Nothing is written meanwhile. A call that passes a capacity raises, after its kernel has ended.
    """
    import numpy

    printed: list[Printed] = []
    handle = _core.Capture()
    try:
        yield printed
    finally:
        for label, file, line, origin, steps, dims, raw, type, shape in handle.close():
            value = numpy.frombuffer(raw, numpy_type(type)).reshape(shape).copy()
            printed.append(Printed(label, file, line, dict(origin), tuple(steps), tuple(dims), value))
