"""The host's time for one warm call: a Swell kernel beside its Triton twin, then gemm and Linear. Needs an H100."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import swell
import torch
import triton
import triton.language as tl
from swell import Tensor, bf16

M, N, K = swell.dims("M N K")
SIZE, CALLS, ROUNDS = 64, 200, 51


@swell.kernel
def product(a: Tensor[M, K, bf16], b: Tensor[N, K, bf16], c: Tensor[M, N, bf16]) -> None:  # type: ignore[type-arg,valid-type]
    @swell.iterate(K, init=swell.zeros(swell.f32, M, N))
    def total(acc: swell.Tile) -> swell.Tile:
        return swell.mma(swell.read(a), swell.read(b), acc)

    swell.write(c, total.to(bf16))


@triton.jit
def triton_product(a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, size: tl.constexpr) -> None:
    rows, columns = tl.arange(0, size)[:, None], tl.arange(0, size)[None, :]
    total = tl.dot(tl.load(a + rows * size + columns, rows < m), tl.load(b + columns * size + rows))
    tl.store(c + rows * size + columns, total.to(tl.bfloat16), rows < m)


def microseconds(call: Callable[[], Any]) -> float:
    """So few calls that the GPU's queue never fills."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def import_seconds() -> float:
    code = "import time; start = time.perf_counter(); import swell; print(time.perf_counter() - start)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


@torch.no_grad()
def main() -> None:
    a, b, c, expected = torch.randint(-2, 3, (4, SIZE, SIZE), device="cuda").bfloat16()
    schedule = (
        swell.Schedule().tile(M=SIZE, N=SIZE, K=SIZE).waves(N=4).stage("a", "b", by=swell.producer).stage("c")
    )
    compiled = swell.compile(product, schedule, shape={N: SIZE, K: SIZE})
    jitted = swell.jit(product, schedule, dynamic=[M])
    linear = torch.nn.Linear(SIZE, SIZE, bias=False, device="cuda", dtype=torch.bfloat16)
    layer, narrow = swell.Linear.from_float(linear), swell.Linear.from_float(linear, activations="e4m3")
    weight = layer.weight
    calls: dict[str, Callable[[], Any]] = {
        "Triton kernel": lambda: triton_product[(1,)](a, b, expected, SIZE, SIZE),
        "swell.compile kernel": lambda: compiled(a, b, c),
        "swell.jit kernel": lambda: jitted(a, b, c),
        "swell.gemm": lambda: swell.gemm(a, weight),
        "swell.Linear": lambda: layer(a),
        "swell.Linear, e4m3 activations": lambda: narrow(a),
        "torch.nn.Linear": lambda: linear(a),
    }
    for call in calls.values():
        call()
    if not torch.equal(c, expected):
        sys.exit("Swell's and Triton's products differ")
    rounds = [[microseconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}")
    for name, median in zip(calls, medians, strict=True):
        print(f"{name:32}{median:6.2f} us  {median / medians[0]:5.2f} of Triton's")
    print(f"import swell takes {import_seconds():.3f} s")


if __name__ == "__main__":
    main()
