"""`swell bench` and `swell tune` for a kernel in a Python file."""

import argparse
import json

from . import _core, _run_files, _tune
from ._kernel import Kernel
from ._schedule import Schedule


def bench(
    kernel: Kernel,
    schedule: Schedule,
    sizes: dict[str, int],
    dynamic: list[str],
    device: str,
    options: argparse.Namespace,
) -> None:
    others = list(_run_files.sizes_of_no_tensor(kernel, sizes).items())
    made = _run_files.generated_tensors(kernel, sizes)
    tensors = (list(made), list(made.values()))
    time = _core.microseconds(
        device, kernel.trace(), schedule._handle, *tensors, dynamic, others, options.backend or ""
    )
    report = {"kernel": options.kernel, "device": device, "shape": sizes, "microseconds": time}
    print(
        json.dumps(report, indent=2)
        if options.json
        else f"{options.kernel} {options.shape} on {device}: {time:.1f} us"
    )


def tune(
    kernel: Kernel,
    schedule: Schedule,
    sizes: dict[str, int],
    dynamic: list[str],
    device: str,
    options: argparse.Namespace,
) -> None:
    others = _run_files.sizes_of_no_tensor(kernel, sizes)
    made = _run_files.generated_tensors(kernel, sizes)
    file = options.output or _core.default_tuning_file()
    tensors = [made[name] for name in kernel.tensors]
    best, trials = _tune.tune(
        kernel,
        schedule,
        tensors,
        device=device,
        dynamic=dynamic,
        shape=others,
        backend=options.backend,
        file=file,
    )
    if options.json:
        print(
            json.dumps(
                {"file": file, "schedule": repr(best), "trials": [each._asdict() for each in trials]},
                indent=2,
            )
        )
        return
    for trial in trials:
        if trial.microseconds is not None:
            print(f"{trial.microseconds:10.1f} us  {trial.choice or '(untuned)'}")
    print(f"{file} keeps the schedule {best!r}")
