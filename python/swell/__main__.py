"""The `swell` command. Kernels in Python files are handled here, and all else by the C++ program."""

import argparse
import ast
import functools
import json
import os
import re
import runpy
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

from . import _core, _run_files, _time_files
from ._compile import CompiledKernel, compile
from ._errors import Error, InputError
from ._kernel import Kernel
from ._schedule import Schedule
from ._spelling import meant


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="swell")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("compile", "explain", "run", "bench", "tune"):
        command = commands.add_parser(name, allow_abbrev=False)
        command.add_argument("kernel", metavar="FILE.py:NAME")
        command.add_argument("--backend")
        command.add_argument("--shape", default="")
        command.add_argument("--set", action="append", default=[], dest="settings", metavar="KEY=VALUE")
        if name in ("run", "bench", "tune"):
            command.add_argument("--device", default="auto")
        else:
            command.add_argument("--target", required=True)
        if name in ("compile", "explain", "tune"):
            command.add_argument("-o", dest="output")
        if name in ("explain", "bench", "tune"):
            command.add_argument("--json", action="store_true")
    commands.choices["run"].add_argument("--in", dest="input")
    commands.choices["run"].add_argument("--out", dest="output")
    commands.choices["run"].add_argument("--packed", action="store_true")
    commands.choices["run"].add_argument("--check", action="store_true")
    commands.choices["compile"].add_argument("--emit", default="asm")
    commands.choices["compile"].add_argument("--print-after", action="append", default=[], metavar="PASS")
    commands.choices["compile"].add_argument("--time-passes", action="store_true")
    commands.choices["explain"].add_argument("--html", action="store_true")
    options = parser.parse_args(arguments)
    if options.command == "explain" and options.html and options.json:
        parser.error("--html excludes --json")
    return options


def _pairs(items: list[str], option: str) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise InputError(f"'{item}' in {option} has no value; write KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in (item.partition("=") for item in items)}


def _sizes(text: str) -> dict[str, int]:
    sizes = _pairs(re.split(r",|(?<=\d) +(?=[^\W\d])", text) if text.strip() else [], "--shape")
    for dim, size in sizes.items():
        if not size.isdecimal():
            raise InputError(f"{dim} is '{size}' in --shape, and a size must be a whole number")
    return {dim: int(size) for dim, size in sizes.items()}


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _load(spelled: str, settings: dict[str, str], target: str) -> tuple[Kernel, Schedule]:
    """Runs the file. NAME is a kernel, or a function that makes one from the settings."""
    file, _, name = spelled.rpartition(":")
    if not os.path.isfile(file):
        raise InputError(f"cannot read {file}: there is no such file")
    sys.path.insert(0, os.path.dirname(os.path.abspath(file)))
    names = runpy.run_path(file, run_name=Path(file).stem)
    schedules = {key: value for key, value in names.items() if isinstance(value, Schedule)}
    chosen = meant(settings.pop("schedule", None), schedules)
    kernel = names.get(name)
    if callable(kernel) and not isinstance(kernel, Kernel):
        kernel = kernel(**{key: _literal(value) for key, value in settings.items()})
    elif isinstance(kernel, Kernel) and settings:
        raise InputError(f"unknown setting '{next(iter(settings))}'; {name} takes schedule and dynamic")
    if not isinstance(kernel, Kernel):
        kernels = ", ".join(key for key, value in names.items() if isinstance(value, Kernel))
        advice = _core.suggest_choice(name, kernels.split(", "))
        raise InputError(f"{file} has no kernel '{name}'; it has {kernels or 'none'}{advice}")
    if chosen is None and kernel.schedule is not None:
        return kernel, kernel.schedule_for(target)
    if chosen is None and len(schedules) == 1:
        return kernel, next(iter(schedules.values()))
    if chosen not in schedules:
        raise InputError(
            f"choose a schedule with --set schedule=NAME; {file} has {', '.join(schedules) or 'none'}"
        )
    return kernel, schedules[chosen]


def _put(content: bytes, output: str | None) -> None:
    if output:
        _core.write_file(output, content)
    else:
        sys.stdout.buffer.write(content)


def _emit(code: CompiledKernel, options: argparse.Namespace) -> None:
    if options.emit == "binary" and not options.output:
        raise InputError("--emit binary gives no text; name a file with -o")
    _put(code.binary() if options.emit == "binary" else code.text(options.emit).encode(), options.output)


def _explain(code: CompiledKernel, options: argparse.Namespace) -> None:
    if options.html:
        text = code.explain_html()
    else:
        text = json.dumps(code.explain(), indent=2) if options.json else code.explain().text
    _put(f"{text.rstrip()}\n".encode(), options.output)


def _run_command(options: argparse.Namespace) -> None:
    settings, shape = _pairs(options.settings, "--set"), _sizes(options.shape)
    dynamic = [
        dim for dim in settings.pop("dynamic", "").replace(" ", "").split(",") if dim not in ("", "none")
    ]
    on_device = {"run": _run_files.run, "bench": _time_files.bench, "tune": _time_files.tune}
    if options.command in on_device:
        device, target, description = _core.open_device(options.device)
        if options.device == "auto":
            print(f"swell: using the device {description}", file=sys.stderr)
        kernel, schedule = _load(options.kernel, settings, target)
        on_device[options.command](kernel, schedule, shape, dynamic, device, options)
        return
    kernel, schedule = _load(options.kernel, settings, options.target)
    sizes = {dim: size for dim, size in shape.items() if dim not in dynamic}
    build = functools.partial(compile, kernel, schedule, options.target, sizes, backend=options.backend)
    if options.command == "compile":
        _emit(_core.log_passes(options.print_after, options.time_passes, build), options)
    else:
        _explain(build(), options)


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Or Python would try again as it ends, and exit with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"cannot write to standard output: {error.strerror}") from None


def main() -> int:
    """Exits with 1 for a fault or a failed check, and with 2 for bad input."""
    arguments = sys.argv[1:]
    program = Path(__file__).parent / "bin" / "swell"
    if not any(".py:" in each for each in arguments) and program.exists():
        os.environ.setdefault("SWELL_LLVM_COMPONENT", str(program.parents[1] / "libswell_llvm.so"))
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execv(program, [str(program), *arguments])
    try:
        try:
            _run_command(_parse(arguments))
        finally:
            _flush_output()
    except KeyboardInterrupt:
        # A shell stops its script only if the signal ends the program.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except (Error, OSError) as error:
        print(f"swell: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError | OSError) else 1
    except Exception:
        # The user's own Python failed.
        traceback.print_exc()
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
