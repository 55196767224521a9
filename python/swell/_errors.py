"""The exceptions, and the user's line that they point at."""

import os
import sys

_PACKAGE = os.path.dirname(__file__) + os.sep


class Error(Exception):
    """What Swell raises. `file` and `line` are those of the kernel or schedule at fault, if any."""

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.file = file
        self.line = line


class InputError(Error, ValueError):
    """A kernel, schedule, setting, file or call that Swell refuses."""


class Fault(Error, RuntimeError):
    """A race, a deadlock, a bad access or a driver's failure, found while a kernel ran."""


class InternalError(Error, RuntimeError):
    """A bug in Swell."""


def caller() -> tuple[str, int]:
    """The innermost file and line that are not this package's."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno or 0


def mistake(message: str, place: tuple[str, int] | None = None) -> InputError:
    """An error in a kernel or a schedule, by default at the caller's line."""
    file, line = place or caller()
    return InputError(f"{file}:{line}: {message}", file, line)
