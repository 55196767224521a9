"""Compiling kernels, and the objects that launch them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _core
from ._dims import names_of
from ._errors import InputError
from ._kernel import Kernel
from ._matrix import Packing
from ._schedule import Schedule
from ._spelling import target_meant


class ArrayFacts(NamedTuple):
    """What compiled code may rely on about an array. Every launch checks it."""

    dense: bool = True
    unit_axis: int = -1
    alignment_bytes: int = 16
    small: bool = True


class Explanation(dict[str, Any]):
    """What the compiler made of a kernel. It has the keys of `swell explain --json`, and prints as text."""

    text = ""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        return self.text


def _checked(kernel: Kernel, schedule: Schedule | None, target: str) -> _core.Schedule:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"'kernel' must be a function under @swell.kernel, not {type(kernel).__name__}")
    if schedule is not None and not isinstance(schedule, Schedule):
        raise TypeError(f"'schedule' must be a swell.Schedule, not {type(schedule).__name__}")
    return (schedule or kernel.schedule_for(target))._handle


def _packings(kernel: Kernel) -> dict[str, Packing]:
    stored = {name: declared.stored_as for name, declared in kernel.tensors.items()}
    return {name: each for name, each in stored.items() if isinstance(each, Packing)}


def _sizes(shape: Mapping[str, int] | None) -> list[tuple[str, int]]:
    for dim, size in (shape or {}).items():
        if not hasattr(size, "__index__") or not 0 <= size < 2**31:
            raise InputError(f"'shape' gives {dim} as {size!r}; a size is a whole number below 2^31")
    return list((shape or {}).items())


class CompiledKernel(_core.Callable):
    """A kernel compiled for one target.

    Call it with its tensors, by position or by name. It starts on their GPU and the current stream,
    or on `stream=`. For tensors on the host, `device=` can name a simulator or a GPU.
    """

    def __init__(self, kernel: Kernel, traced: _core.Kernel, code: _core.Code, target: str) -> None:
        super().__init__(traced, _packings(kernel), code, target)
        self._code = code
        self.target = target

    def text(self, form: str) -> str:
        """The kernel as tile, distributed, thread, llvm or asm."""
        return self._code.emit(form).decode()

    def asm(self) -> str:
        """The PTX, or AMD's assembly."""
        return self.text("asm")

    def binary(self) -> bytes:
        """An HSA code object; or a cubin, which needs ptxas."""
        return self._code.emit("binary")

    def header(self) -> str:
        """A C header that launches the kernel without Swell."""
        return self.text("header")

    def explain_html(self) -> str:
        """The page of `swell explain --html`."""
        return self._code.html().decode(errors="replace")

    def explain(self) -> Explanation:
        """Resources, instruction counts and the compiler's notes."""
        import json

        text, fields = self._code.explain()
        explanation = Explanation(json.loads(fields))
        explanation.text = text
        return explanation


class JitKernel(_core.Callable):
    """Called as a `CompiledKernel` is. It compiles once for each variant of its tensors."""


def compile(
    kernel: Kernel,
    schedule: Schedule | None = None,
    target: str = "auto",
    shape: Mapping[str, int] | None = None,
    arrays: Mapping[str, ArrayFacts] | None = None,
    backend: str | None = None,
    check_bounds: bool = False,
) -> CompiledKernel:
    """Compiles for a chip or "cpu"; "auto" is the GPU's chip if there is one, else "cpu".

    The sizes in `shape` are compiled in. Arrays that `arrays` leaves out are dense and aligned.
    `backend` is for AMD's chips, as on the command line. With `check_bounds`, an access outside its
    tensor is skipped, and the call waits for the kernel and raises what `cpu` would.
    """
    target = target_meant(target)
    if target == "auto":
        target = _core.open_device("auto")[1]
    directives = _checked(kernel, schedule, target)
    traced = kernel.trace()
    code = _core.compile(
        traced, directives, target, _sizes(shape), dict(arrays or {}), backend or "", check_bounds
    )
    return CompiledKernel(kernel, traced, code, target)


def jit(
    kernel: Kernel,
    schedule: Schedule | None = None,
    dynamic: Iterable[str] = (),
    shape: Mapping[str, int] | None = None,
    backend: str | None = None,
    check_bounds: bool = False,
) -> JitKernel:
    """A kernel that compiles itself for the sizes, strides and alignment that it is called with.

    The sizes of `dynamic` stay out of the code. `shape` is for dimensions that no tensor has.
    `backend` and `check_bounds` are as in `compile`.
    """
    if schedule is None and isinstance(getattr(kernel, "schedule", None), Mapping):
        schedule = kernel.schedule_for(_core.open_device("auto")[1])
    directives = _checked(kernel, schedule, "any target")
    names = names_of([dynamic] if isinstance(dynamic, str) else dynamic)
    return JitKernel(
        kernel.trace(), _packings(kernel), directives, names, _sizes(shape), backend or "", check_bounds
    )


class CacheCounts(NamedTuple):
    """Where this process got its kernels."""

    compiled: int
    from_memory: int
    from_disk: int


def cache_counts() -> CacheCounts:
    """How many kernels this process has compiled, and how many it has found in the cache."""
    return CacheCounts(*_core.cache_counts())


def cache_directory() -> str:
    """Where compiled kernels are kept."""
    return _core.cache_directory()
