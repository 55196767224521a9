"""The library's other kernels against their peers. Each file `layers_*.py` beside this one has a table
`LAYERS` from a row's name to a function that makes its Layer."""

import functools
import gc
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import swell
import torch
from field_timing import failure_text, microseconds
from field_works import COLD_BYTES
from torch import Tensor

MOST_SETS = 64


def root_mean_square(numbers: Tensor) -> Tensor:
    return numbers.square().mean().sqrt()


class Layer(NamedTuple):
    """One kernel at one shape. `inputs` makes a set of inputs, which the other functions take as arguments.

    A contender gives a tensor or a PackedMatrix, and may allocate; "swell" is ours. It is right if each
    element is within `tolerance` of the expected one, relative to that plus the `usual` magnitude.
    `compared` may cut a result down to what `expected` gives. `bytes` is what one call must read and write.
    """

    inputs: Callable[[], tuple[Any, ...]]
    contenders: Mapping[str, Callable[..., Any]]
    expected: Callable[..., Tensor]
    bytes: int
    operations: float = 0
    tolerance: float = 2.0**-6
    compared: Callable[[Tensor], Tensor] = lambda result: result
    usual: Callable[[Tensor], Tensor] = root_mean_square


def all_layers() -> dict[str, Callable[[], Layer]]:
    modules = [
        importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("layers_*.py"))
    ]
    return {name: make for module in modules for name, make in module.LAYERS.items()}


def _check(layer: Layer, result: Any, expected: Tensor) -> None:
    numbers = layer.compared(swell.dequantize(result) if isinstance(result, swell.PackedMatrix) else result)
    slack = layer.tolerance * (expected.abs() + layer.usual(expected))
    if numbers.shape != expected.shape or not ((numbers.float() - expected).abs() <= slack).all():
        raise ArithmeticError("its result is wrong")


def _run(call: Callable[..., Any], sets: list[tuple[Any, ...]], results: list[Any], i: int) -> None:
    """Each result is kept, so that the next call writes other memory."""
    results.append(call(*sets[i]))


def _measure(name: str, layer: Layer) -> dict[str, Any]:
    row: dict[str, Any] = {"name": name, "bytes": layer.bytes, "operations": layer.operations, "failures": {}}
    sets = [layer.inputs() for _ in range(min(COLD_BYTES // layer.bytes + 2, MOST_SETS))]
    expected = layer.expected(*sets[0]).float()
    calls: dict[str, Callable[[int], Any]] = {}
    for contender, call in layer.contenders.items():
        try:
            _check(layer, call(*sets[0]), expected)
            calls[contender] = functools.partial(_run, call, sets, [])
        except Exception as error:
            row["failures"][contender] = failure_text(error)
    torch.cuda.synchronize()
    times = microseconds(list(calls.values()), len(sets))
    return row | {"microseconds": {each: round(time, 2) for each, time in zip(calls, times, strict=True)}}


def measure_layers(layers: Mapping[str, Callable[[], Layer]]) -> Iterator[dict[str, Any]]:
    """Gives a row for each."""
    for name, make in layers.items():
        print(f"field: {name}", file=sys.stderr, flush=True)
        with torch.no_grad():
            row = _measure(name, make())
        gc.collect()
        torch.cuda.empty_cache()
        yield row
