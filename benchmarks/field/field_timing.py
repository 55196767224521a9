"""Checks each contender's result, then times all of them in turns."""

import functools
import math
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from field_shapes import SHAPES
from field_works import COLD_BYTES, WORKS, Call, Operand, calls_of
from torch import Tensor

ROUNDS = 7
ROUND_MICROSECONDS = 2000


def _replayed(graph: torch.cuda.CUDAGraph, times: int) -> float:
    """One replay goes before the clock starts, so that the GPU never waits for the host."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    for _ in range(times):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / times


def microseconds(calls: list[Callable[[int], Any]], count: int) -> list[float]:
    """Of one call of each. A graph makes `count` of them, one for each set of inputs."""
    graphs = [torch.cuda.CUDAGraph() for _ in calls]
    for graph, call in zip(graphs, calls, strict=True):
        graph.capture_begin()
        for i in range(count):
            call(i)
        graph.capture_end()
    repeats = [math.ceil(ROUND_MICROSECONDS / _replayed(graph, 1)) for graph in graphs]
    rounds = [list(map(_replayed, graphs, repeats)) for _ in range(ROUNDS)]
    return [statistics.median(times) / count for times in zip(*rounds, strict=True)]


def _bytes_per_second() -> float:
    """The faster of reading 2 GiB and of copying it."""
    source, copied = (torch.randn(1 << 29, device="cuda") for _ in range(2))
    source.sum()
    reading, copying = microseconds([lambda _: source.sum(), lambda _: copied.copy_(source)], 1)
    return float(source.nbytes * 1e6 / min(reading, copying / 2))


def failure_text(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


class Case:
    """One work at one shape."""

    def __init__(self, name: str, a: Operand, b: Operand, tuning: str) -> None:
        self.work, self.a, self.b = WORKS[name], a, b
        (m, k), n = a.numbers.shape, b.numbers.shape[0]
        self.count = COLD_BYTES // (a.bytes + b.bytes) + 1
        self.results = [torch.empty(m, n, device="cuda", dtype=torch.bfloat16) for _ in range(self.count)]
        self.row: dict[str, Any] = {"work": name, "m": m, "n": n, "k": k, "microseconds": {}, "failures": {}}
        self.row["bytes"] = a.bytes + b.bytes + self.results[0].nbytes
        self.calls: dict[str, list[Call]] = {}
        for contender in ("swell", *self.work.peers):
            try:
                self.calls[contender] = calls_of(contender, self.work, a, b, self.count, tuning)
            except Exception as error:
                self._fail(contender, error)

    def _fail(self, contender: str, error: Exception) -> None:
        self.row["failures"][contender] = failure_text(error)
        self.calls.pop(contender, None)

    def compile(self, contender: str) -> None:
        try:
            for call in self.calls[contender]:
                call(0, self.results[0])
        except Exception as error:
            self._fail(contender, error)

    def _check(self, contender: str, call: Call, expected: Tensor) -> None:
        result = self.results[0].fill_(math.nan)
        call(0, result)
        # Sums that the tensor cores keep have 14 bits, and a peer may round the parts of a sum to bf16.
        tolerance = 2.0**-4 if self.work.accumulate == "fast" or contender != "swell" else 2.0**-6
        usual = expected.square().mean().sqrt().item()
        if not torch.allclose(result.float(), expected, rtol=tolerance, atol=tolerance * usual):
            raise ArithmeticError("its result is wrong")

    def measure(self) -> dict[str, Any]:
        expected = self.a.numbers.float() @ self.b.numbers.float().T
        for contender, calls in list(self.calls.items()):
            try:
                for call in calls:
                    self._check(contender, call, expected)
            except Exception as error:
                self._fail(contender, error)
        named = [(contender, call) for contender, calls in self.calls.items() for call in calls]
        times = microseconds([functools.partial(self._run, call) for _, call in named], self.count)
        fastest = self.row["microseconds"]
        for (contender, _), time in zip(named, times, strict=True):
            fastest[contender] = round(min(time, fastest.get(contender, time)), 2)
        return self.row

    def _run(self, call: Call, i: int) -> None:
        call(i, self.results[i])


def start(tuning: str) -> dict[str, Any]:
    """Readies the GPU, and gives results that have no rows yet."""
    if not torch.cuda.is_available():
        sys.exit("field: PyTorch finds no GPU")
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    results: dict[str, Any] = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__, "rows": []}
    return results | {"layers": [], "tuning": tuning, "bytes_per_second": _bytes_per_second()}


def measure(works: list[str], layers: list[tuple[int, int]], tuning: str) -> Iterator[list[dict[str, Any]]]:
    """Gives gemm's rows for each layer."""
    for n, k in layers:
        print(f"field: N={n}, K={k}", file=sys.stderr, flush=True)
        weights = functools.cache(functools.partial(Operand, n, k))
        cases = [
            Case(name, Operand(m, k, WORKS[name].a), weights(WORKS[name].b), tuning)
            for name in works
            for m in SHAPES[n, k]
            if m >= WORKS[name].least_m
        ]
        torch.cuda.synchronize()
        with ThreadPoolExecutor() as pool:
            for case in cases:
                if "swell" in case.calls:
                    pool.submit(case.compile, "swell")
        torch.cuda.synchronize()
        yield [case.measure() for case in cases]
