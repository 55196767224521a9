"""A GPU with no memory left. These take all of it for a moment, so they want the GPU to themselves."""

import os

import pytest
from common import python

# In a process of its own, so that no earlier test has left it a workspace or loaded code.
CODE = """import functools, torch, swell
def filled():
    blocks, size = [], 1 << 36
    while size >= 1 << 20:
        try: blocks.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        except torch.OutOfMemoryError: size //= 2
    return blocks

ones = torch.ones(2048, 1024, dtype=torch.bfloat16, device="cuda")
out, host = torch.zeros(2048, 2048, device="cuda"), ones.cpu()

@swell.kernel(schedule=swell.Schedule().tile(M=1, N=1024))
def long(x: swell.Tensor["M", "N", swell.f32, swell.in_place]):
    value = swell.read(x)
    for _ in range(200): value = swell.minimum(value * value + 1, 1024)
    swell.write(x, value)

# Each copy stays loaded, until they need more memory than the driver has in hand.
def copies(kept=[]):
    for _ in range(400):
        kept.append(swell.jit(long))
        yield functools.partial(kept[-1], out)

def product(a, **options): return swell.gemm(a, a, out_dtype="f32", **options)

attempts = {
    "opening": [lambda: product(ones, out=out, split_k=1)],
    "allocation": [lambda: out.copy_(product(host, device="cuda", split_k=1))],
    "workspace": [lambda: product(ones, out=out, split_k=4, reduce="ordered")],
    "code": copies(),
}
for name, works in attempts.items():
    out.zero_()
    blocks = filled()
    try:
        for work in works: work()
    except swell.InputError as error: print(name, "refused:", error, flush=True)
    del blocks
    torch.cuda.empty_cache()
    out.zero_()
    work()
    assert (out == 1024).all(), name
"""


def test_each_kind_of_shortage_is_named_and_the_same_call_then_works(gpu, tmp_path):
    if os.environ.get("PYTEST_XDIST_WORKER") and int(os.environ["PYTEST_XDIST_WORKER_COUNT"]) > 1:
        pytest.skip("other tests share the GPU; run this file alone")
    report = python(CODE, CUDA_CACHE_PATH=str(tmp_path))
    print(report)
    for kind in ("opening", "allocation", "workspace"):
        assert f"{kind} refused: could not allocate" in report
    assert "code refused: could not" in report and "the GPU is out of memory" in report
