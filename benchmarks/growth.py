"""How time and memory grow with a job: `python benchmarks/growth.py [TEXT]`. It needs no GPU.

Each job whose name holds TEXT runs at a usual size and at ten times that, each time in a new process.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy
import swell
from swell import Schedule, Tensor, bf16, f32, read, write

Work = Callable[[], object]
M, N, K = swell.dims("M N K")


def weights(rows: int, columns: int) -> Any:
    return numpy.random.default_rng(0).standard_normal((rows, columns), "f4").astype(ml_dtypes.bfloat16)


def saving(count: int, size: int) -> Work:
    tensors = {f"layers.{number}.data": numpy.ones(size, "u1") for number in range(count)}
    return lambda: swell.save("model.safetensors", tensors)


def loading(count: int, size: int) -> Work:
    saving(count, size)()
    return lambda: list(swell.Checkpoint("model.safetensors").values())


def tracing(body: Callable[[Any], Any], target: str, backend: str | None) -> Work:
    @swell.kernel(schedule=Schedule().tile(M=1, N=256))
    def long(x: Tensor[M, N, f32], y: Tensor[N, f32]) -> None:  # type: ignore[valid-type,type-arg]
        write(y, body(x))

    return lambda: swell.compile(long, target=target, backend=backend)


def arithmetic(target: str, backend: str | None, count: int) -> Work:
    def body(x: Any) -> Any:
        row = read(x, at={M: 0})
        return functools.reduce(lambda value, _: value * row + row, range(count // 2), row)

    return tracing(body, target, backend)


def reads(target: str, backend: str | None, count: int) -> Work:
    return tracing(lambda x: sum(read(x, at={M: row}) for row in range(count)), target, backend)


def nesting(target: str, backend: str | None, depth: int) -> Work:
    def inside(levels: int, x: Any, total: Any) -> Any:
        if levels == 0:
            return total + read(x, at={M: 0})
        loop = swell.repeat(0, swell.size(M), total)
        return loop(lambda _, value: inside(levels - 1, x, value + swell.max(value, N)))

    return tracing(lambda x: inside(depth, x, swell.zeros(f32, N)), target, backend)


def unrolling(target: str, backend: str | None, steps: int) -> Work:
    @swell.kernel
    def product(a: Tensor[M, K, bf16], b: Tensor[N, K, bf16], c: Tensor[M, N, f32]) -> None:  # type: ignore[valid-type,type-arg]
        write(c, swell.iterate(K, swell.zeros(f32, M, N))(lambda total: swell.mma(read(a), read(b), total)))

    schedule = Schedule().tile(M=128, N=128, K=64).waves(M=4).stage("a", "b", ahead=2).unroll(K=steps)
    return lambda: swell.compile(product, schedule, target, shape={K: 8192}, backend=backend)


def tuning(count: int) -> Work:
    @swell.kernel(schedule=Schedule().tile(N=1))
    def copy(x: Tensor[N, f32], y: Tensor[N, f32]) -> None:  # type: ignore[valid-type,type-arg]
        write(y, read(x))

    choices = {f"gemm sm_90a M=16 N={number} K=4096": "tile=16x64x256 stages=4" for number in range(count)}
    Path("tuning.json").write_text(json.dumps({"swell_tunings": 1, "choices": choices}))
    tensors = [numpy.zeros(1, "f4"), numpy.zeros(1, "f4")]
    return lambda: swell.tune(copy, None, tensors, file="tuning.json", progress=False)


def simulating(device: str, rows: int, depth: int) -> Work:
    a, b = weights(rows, depth), weights(128, depth)
    settings: dict[str, Any] = {"device": device, "tile": "64x64x64", "split_k": 1, "dynamic": "M,K"}
    swell.gemm(a[:1], b, **settings)
    return lambda: swell.gemm(a, b, **settings)


def jobs() -> dict[str, tuple[int, Callable[[int], Work]]]:
    """The usual size of each, and what prepares it."""
    bind = functools.partial
    found: dict[str, tuple[int, Callable[[int], Work]]] = {
        "Save, MB": (50, lambda size: saving(10, size * 10**5)),
        "Load, MB": (50, lambda size: loading(10, size * 10**5)),
        "Save, tensors": (2000, lambda count: saving(count, 16)),
        "Load, tensors": (2000, lambda count: loading(count, 16)),
        "Quantize, rows of 4096": (2048, lambda rows: bind(swell.quantize, weights(rows, 4096), "mxfp4")),
        "Pack, rows of 4096": (
            2048,
            lambda rows: bind(swell.pack, swell.quantize(weights(rows, 4096), "mxfp4"), "sm_90a"),
        ),
        "Add to a tuning file, entries": (5000, tuning),
    }
    for target, backend in (("sm_90a", None), ("gfx950", "direct"), ("gfx950", "llvm")):
        name = f"Compile for `{backend or target}`"
        found[f"{name}, operations"] = (1000, bind(arithmetic, target, backend))
        found[f"{name}, reads"] = (30, bind(reads, target, backend))
        found[f"{name}, loops inside each other"] = (1, bind(nesting, target, backend))
        found[f"{name}, unrolled steps"] = (1, bind(unrolling, target, backend))
    for device, size in (("cpu", 4096), ("sim:sm_90a", 256), ("sim:gfx950", 256)):
        found[f"`gemm` on `{device}`, M"] = (size, bind(simulating, device, depth=256))
        found[f"`gemm` on `{device}`, K"] = (size, bind(simulating, device, 256))
    return found


def kibibytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def measure(work: Work) -> None:
    """Prints the milliseconds of all threads, and how many MiB the peak of memory is above the start."""
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    memory, start = kibibytes("VmRSS"), time.process_time()
    work()
    print(round(1000 * (time.process_time() - start)), (kibibytes("VmHWM") - memory) >> 10)


def main(text: str = "") -> None:
    print("| Job | Size | ms | MiB |\n|---|---|---|---|")
    environment = os.environ | {"SWELL_CACHE_MEGABYTES": "0", "OPENBLAS_NUM_THREADS": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    for name, (usual, _) in jobs().items():
        if text not in name:
            continue
        results = []
        for size in (usual, 10 * usual):
            code = f"import growth; growth.measure(growth.jobs()[{name!r}][1]({size}))"
            with tempfile.TemporaryDirectory() as folder:
                output = subprocess.check_output(
                    [sys.executable, "-c", code], cwd=folder, env=environment, text=True
                )
            results.append([str(size), *output.split()])
        print(f"| {name} | {' | '.join(map(' → '.join, zip(*results, strict=True)))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
