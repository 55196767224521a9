"""Names as people type them, in the spellings that the package compares."""

from collections.abc import Collection
from typing import Any

from . import _core

_FORMATS = ("bf16", "f16", "f32", "mxfp4", "mxfp8", "e4m3", "e5m2", "e4m3fnuz")
_SCALINGS = ("none", "tensor", "row", "row_block128", "block128")
_LAYOUTS = (
    "native",
    "row_major",
    "shuffled",
    "k_major",
    "sm90_native",
    "sm90_native_wide",
    "sm90_native_fp8",
)
_TARGETS = ("auto", "cpu", "sm_90a", "gfx950", "gfx942")


def meant(typed: Any, choices: Collection[str]) -> Any:
    """The choice that a string or a dtype stands for. Anything else is left for the caller to refuse.

    An exact name does not reach C++, so torch.compile can trace it.
    """
    if typed is None or (isinstance(typed, str) and typed in choices):
        return typed
    return _core.match_choice(getattr(typed, "__name__", str(typed)), list(choices)) or typed


def format_meant(typed: Any) -> Any:
    return meant(typed, _FORMATS)


def scaling_meant(typed: Any) -> Any:
    return meant(typed, _SCALINGS)


def layout_meant(typed: Any) -> Any:
    return meant(typed, _LAYOUTS)


def target_meant(typed: Any) -> Any:
    return meant(typed, _TARGETS)
