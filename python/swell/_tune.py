"""Finding the fastest schedule by trying many."""

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _arrays, _core
from ._arrays import Array
from ._compile import _checked, _packings, _sizes
from ._dims import names_of
from ._errors import InputError
from ._gemm import _result_type, forget_variants, ready_operands, settings_text, split_settings
from ._kernel import Kernel
from ._matrix import PackedMatrix
from ._schedule import Schedule


class TuningTrial(NamedTuple):
    """One candidate: how it differs from the untuned schedule, and its time or why it has none."""

    choice: str
    microseconds: float | None
    rejection: str


class Tuned(NamedTuple):
    """The fastest schedule, and the trials with the winner first. There are none if the file knew it."""

    schedule: Schedule
    trials: list[TuningTrial]


def _show_progress(stage: str, done: int, total: int) -> None:
    is_terminal = sys.stderr.isatty()
    if is_terminal or done == total:
        start, end = "\r" if is_terminal else "", "\n" if done == total else ""
        print(f"{start}swell: {stage} {done} of {total}", end=end, file=sys.stderr, flush=True)


def _options(file: str | os.PathLike[str] | None, most_timed: int, progress: bool) -> tuple[str, int, Any]:
    return os.fspath(file or ""), most_timed, _show_progress if progress else lambda *_: None


def _on_host(tensor: Any) -> Any:
    return tensor._host_operand() if isinstance(tensor, PackedMatrix) else _arrays.on_host(tensor)


def _device_for(tensors: Iterable[Any], choice: str | None) -> str:
    places = [each.device if isinstance(each, PackedMatrix) else _arrays.device_of(each) for each in tensors]
    return _arrays.device_name(next((each for each in places if each and each.type == "cuda"), None), choice)


def tune(
    kernel: Kernel,
    schedule: Schedule | None,
    tensors: Sequence[Any],
    *,
    device: str | None = None,
    dynamic: Iterable[str] = (),
    shape: Mapping[str, int] | None = None,
    backend: str | None = None,
    file: str | os.PathLike[str] | None = None,
    most_timed: int = 24,
    progress: bool = True,
) -> Tuned:
    """`schedule` with the tile, waves, depth of staging and split that are fastest for tensors like these.

    It works on copies of `tensors`, which are in the kernel's order, and keeps the winner in `file`.
    `dynamic`, `shape` and `backend` are as for `jit`.
    """
    device = _device_for(tensors, device)
    directives = _checked(kernel, schedule, _core.open_device(device)[1])
    names = list(kernel.tensors)
    if len(tensors) != len(names):
        raise TypeError(f"{kernel.name}({', '.join(names)}): got {len(tensors)} tensors")
    for name, packing in _packings(kernel).items():
        given = getattr(tensors[names.index(name)], "packing", packing)
        if given != packing:
            raise InputError(f"'{name}' is {given}, but the kernel takes {packing}; pack it so")
    tuned = Schedule()
    tuned._handle, trials = _core.tune(
        device,
        kernel.trace(),
        directives.copy(),
        names,
        [_on_host(each) for each in tensors],
        names_of([dynamic] if isinstance(dynamic, str) else dynamic),
        _sizes(shape),
        backend or "",
        *_options(file, most_timed, progress),
    )
    return Tuned(tuned, [TuningTrial(*trial) for trial in trials])


def tune_gemm(
    a: Array | PackedMatrix,
    w: Array | PackedMatrix,
    /,
    *,
    out_dtype: Any = None,
    device: str | None = None,
    file: str | os.PathLike[str] | None = None,
    most_timed: int = 24,
    progress: bool = True,
    **settings: Any,
) -> list[TuningTrial]:
    """Finds the fastest schedule for `gemm(a, w, **settings)`, and gives the trials with the winner first.

    Later calls of such a size use it: by themselves, or with `tuning=file` if a file is named here.
    """
    type = _result_type(a, None, settings.get("c") if out_dtype is None else out_dtype)
    text = settings_text(settings | {"c": type})
    a, w = ready_operands(a, w, text, device)
    if not isinstance(a, PackedMatrix) and a.ndim > 0:
        a = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
    options = _options(file, most_timed, progress)
    where = _device_for((a, w), device)
    trials = _core.tune_gemm(where, split_settings(text), _on_host(a), _on_host(w), *options)
    forget_variants()
    return [TuningTrial(*trial) for trial in trials]
