"""Schedules. docs/schedules.md says what each directive means."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import _core
from ._dims import Assumption, Dim
from ._errors import mistake


def _whole(number: object) -> int:
    if not hasattr(number, "__index__") or not -(2**31) <= number.__index__() < 2**31:
        raise mistake(f"a schedule takes whole numbers of 32 bits, not {number!r}")
    return int(number.__index__())


def _numbers(given: Mapping[str, int] | None, named: Mapping[str, int]) -> list[tuple[str, int]]:
    return [(dim, _whole(number)) for dim, number in {**(given or {}), **named}.items()]


def _only(directive: str, numbers: list[tuple[str, int]]) -> tuple[str, int]:
    if len(numbers) != 1:
        raise mistake(f"{directive} takes one dimension with a number, as {directive}(N=2)")
    return numbers[0]


def _is_second(option: str, value: str, choices: tuple[str, str]) -> bool:
    if value not in choices:
        raise mistake(f"`{option}` is {value!r}; the choices are {' and '.join(choices)}")
    return value == choices[1]


class Work(NamedTuple):
    """One piece of a step's work, for `Schedule.phases`. A piece is named as `M=0, N=1`."""

    kind: str
    tensor: str
    piece: list[tuple[str, int]]
    ahead: int = 0

    @staticmethod
    def multiply(**piece: int) -> "Work":
        """The products that sum into a piece."""
        return Work("multiply", "", _numbers(None, piece))

    @staticmethod
    def copy(tensor: str, /, **piece: int) -> "Work":
        """The copy of a piece of a tensor into shared memory."""
        return Work("copy", tensor, _numbers(None, piece))

    @staticmethod
    def read(tensor: str, /, ahead: int = 0, **piece: int) -> "Work":
        """The read of a piece into registers. From shared memory it may run `ahead` by one step."""
        return Work("read", tensor, _numbers(None, piece), _whole(ahead))


class Schedule:
    """How a chip runs a kernel. Each directive changes the schedule and returns it."""

    def __init__(self) -> None:
        self._handle = _core.Schedule()

    def copy(self) -> "Schedule":
        """The same directives, to be changed apart from these."""
        other = Schedule()
        other._handle = self._handle.copy()
        return other

    __copy__ = copy

    def __deepcopy__(self, _: object) -> "Schedule":
        return self.copy()

    def __repr__(self) -> str:
        return self._handle.text()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and repr(self) == repr(other)

    def _along(self, directive: str, counts: list[tuple[str, int]]) -> "Schedule":
        if not counts:
            raise mistake(f"{directive} takes dimensions with numbers, as {directive}(K=2)")
        for dim, count in counts:
            self._handle.set_along(directive, dim, count)
        return self

    def _flag(self, directive: str, on: bool) -> "Schedule":
        self._handle.set_flag(directive, bool(on))
        return self

    def tile(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """Elements in a tile. A dimension that is left out is one whole tile."""
        self._handle.set_numbers("tile", _numbers(sizes, named))
        return self

    def waves(self, counts: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """How many waves share a tile along each dimension."""
        self._handle.set_numbers("waves", _numbers(counts, named))
        return self

    def assume(self, *assumptions: Assumption) -> "Schedule":
        """Promises such as `K % 256 == 0`. The compiler relies on them, and every launch checks them."""
        for each in assumptions:
            if not isinstance(each, Assumption):
                raise mistake("an assumption must have the form K % n == 0, with K from swell.dims")
            self._handle.assume(Dim(each.dim), _whole(each.divisor), _whole(each.remainder))
        return self

    def stage(
        self,
        *names: str,
        into: str = "shared",
        ahead: int = 0,
        by: str = "all",
        slots: int = 0,
        non_temporal: bool = False,
    ) -> "Schedule":
        """Stages the reads of inputs, the writes of outputs, or values that were `named`."""
        into_registers = _is_second("into", into, ("shared", "registers"))
        by_producer = _is_second("by", by, ("all", "producer"))
        self._handle.stage(
            list(names), into_registers, _whole(ahead), by_producer, _whole(slots), bool(non_temporal)
        )
        return self

    def cut(self, pieces: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """Cuts each product over a dimension, or each staged write along it, into pieces."""
        return self._along("cut", _numbers(pieces, named))

    def divide(self, pieces: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """Divides each tile along grid dimensions into pieces, which `phases` can name."""
        return self._along("divide", _numbers(pieces, named))

    def split(
        self, parts: Mapping[str, int] | None = None, /, reduce: str = "ordered", **named: int
    ) -> "Schedule":
        """Splits one dimension's sum among workgroups: "ordered", "atomic", "stream", "cluster" or "fill"."""
        self._handle.split(*_only("split", _numbers(parts, named)), reduce)
        return self

    def unroll(self, steps: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """Runs so many steps of each loop over a dimension in one turn."""
        return self._along("unroll", _numbers(steps, named))

    def drain(self, on: bool) -> "Schedule":
        """Whether the last steps of a loop that fetches ahead get code of their own. On by default."""
        return self._flag("drain", on)

    def dependent_launch(self, on: bool = True) -> "Schedule":
        """Lets workgroups start under the kernel before. They wait for it before they touch a tensor."""
        return self._flag("dependent_launch", on)

    def stagger(self, on: bool = True) -> "Schedule":
        """Keeps the second half of the waves one phase behind the first, or warpgroups in turn."""
        self._handle.stagger(bool(on))
        return self

    def teams(self, count: int) -> "Schedule":
        """Gives a persistent workgroup teams, each of all its `waves`, which take its tiles in turn."""
        self._handle.set_count("teams", _whole(count))
        return self

    def phases(self, *phases: Sequence[Work]) -> "Schedule":
        """Orders each step's work."""
        if not all(isinstance(work, Work) for phase in phases for work in phase):
            raise mistake("each phase is a list of Work, as phases([Work.copy('a')], [Work.multiply()])")
        self._handle.set_phases([list(phase) for phase in phases])
        return self

    def cluster(self, workgroups: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """Runs neighbours along one dimension together. They fetch once what they all read."""
        return self._along("cluster", [_only("cluster", _numbers(workgroups, named))])

    def bands(self, tiles: Mapping[str, int] | None = None, /, **named: int) -> "Schedule":
        """Orders the grid in bands along one dimension, so that workgroups share cached data."""
        return self._along("bands", [_only("bands", _numbers(tiles, named))])

    def mirror(self, dim: str) -> "Schedule":
        """Gives each workgroup two tiles along a dimension, equally far from its two ends."""
        self._handle.mirror(Dim(dim))
        return self

    def balance(self, dim: str, lengths: Sequence[int] = ()) -> "Schedule":
        """Gives a dimension's tiles equal shares. Products take the shortest length that holds one."""
        self._handle.balance(Dim(dim), [_whole(length) for length in lengths])
        return self

    def instruction(self, rows: int) -> "Schedule":
        """Picks the matrix instructions with this many rows, where the chip has a choice."""
        self._handle.set_count("instruction", _whole(rows))
        return self

    def persistent(self, per_processor: int = 1) -> "Schedule":
        """Starts only as many workgroups as run at once; each works through tiles."""
        self._handle.set_count("persistent", _whole(per_processor))
        return self

    def interleave(
        self,
        on: bool = True,
        *,
        mma: int | None = None,
        global_load: int | None = None,
        shared_read: int | None = None,
    ) -> "Schedule":
        """Spreads each phase's copies and reads between its products: evenly, or at the given ratio."""
        ratio = (mma, global_load, shared_read)
        if not on or ratio == (None, None, None):
            return self._flag("interleave", on)
        self._handle.interleave(*(1 if each is None else _whole(each) for each in ratio))
        return self

    def prioritize_products(self, on: bool = True) -> "Schedule":
        """Raises a wave's priority while it multiplies."""
        return self._flag("prioritize_products", on)

    def accumulate(self, mode: str) -> "Schedule":
        """How sm_90a sums products of 8-bit floats: "precise", "fast" or "exact"."""
        # In the order of swell::Accumulate.
        modes = ("precise", "fast", "exact")
        if mode not in modes:
            raise mistake(f"`mode` is {mode!r}; the choices are {', '.join(modes)}")
        self._handle.accumulate(modes.index(mode))
        return self

    def spread_over_dies(self, on: bool = True) -> "Schedule":
        """Gives each of the chip's dies neighbouring tiles."""
        return self._flag("spread_over_dies", on)

    def overlap_products(self, on: bool = True) -> "Schedule":
        """Lets a step's last product run on into the next step."""
        return self._flag("overlap_products", on)

    def defer_products(self, on: bool = True) -> "Schedule":
        """Starts a step's last product after the next step's first."""
        return self._flag("defer_products", on)

    def coalesce(self, on: bool) -> "Schedule":
        """Whether neighbouring accesses merge into wide ones. On by default."""
        return self._flag("coalesce", on)

    def linearize(self, on: bool) -> "Schedule":
        """Whether addresses in loops become running offsets. On by default."""
        return self._flag("linearize", on)
