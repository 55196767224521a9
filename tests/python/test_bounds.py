"""Code that checks bounds reports what `cpu` does, word for word."""

import linecache
import os

import numpy as np
import pytest
import swell
from common import BF16, integers, python
from swell import Schedule, Tensor, bf16, f32, i32

M, N, K, L = swell.dims("M N K L")
ROWS = Schedule().tile(M=4, N=8)


@swell.kernel
def gather(table: Tensor[L, N, f32], rows: Tensor[M, i32], y: Tensor[M, N, f32]):
    swell.write(y, swell.read(table, at={L: swell.read(rows)}, unchecked=True))


def fault_of(kernel, schedule, *arrays, device, backend=None, **options):
    with pytest.raises(swell.Fault) as error:
        swell.jit(kernel, schedule, backend=backend, check_bounds=True, **options)(*arrays, device=device)
    return error.value


@pytest.mark.parametrize("bad", [5, -1, 2**31 - 1])
def test_a_bad_row_is_named_and_the_kernel_runs_again(runner, bad):
    table, y = integers(5, 8).astype("f4"), np.zeros((7, 8), "f4")
    rows = np.array([4, 0, 1, 3, 2, bad, 77], "i4")
    error = fault_of(gather, ROWS, table, rows, y, dynamic=[L, M], **runner)
    assert "unchecked=True" in linecache.getline(error.file, error.line)
    assert str(error).endswith(
        "in the workgroup with tile 0 of N and tile 1 of M, load is outside 'table': "
        f"the index along axis 0 is {bad}, and the shape is [5, 8]"
    )
    rows[5:] = 1
    kernel = swell.jit(gather, ROWS, [L, M], backend=runner.get("backend"), check_bounds=True)
    kernel(table, rows, y, device=runner["device"])
    assert (y == table[rows]).all()


@pytest.mark.parametrize("update", [swell.write, swell.atomic_add])
def test_a_write_past_its_row_is_skipped_though_it_stays_in_the_tensor(runner, update):
    @swell.kernel
    def scatter(columns: Tensor[M, i32], y: Tensor[L, N, i32]):
        column = swell.read(columns)
        update(y, column, at={L: 0, N: column}, mask=column != 100, unchecked=True)

    columns, y = np.array([100, 3, 9, 1], "i4"), np.zeros((2, 8), "i4")
    error = fault_of(scatter, Schedule(), columns, y, **runner)
    assert "is outside 'y': the index along axis 1 is 9, and the shape is [2, 8]" in str(error)
    if runner["device"].startswith("sim"):
        assert y.tolist() == [[0, 1, 0, 3, 0, 0, 0, 0], [0] * 8]


def test_a_shared_tensor_is_checked_against_its_own_shape(runner):
    @swell.kernel
    def shift(x: Tensor[M, f32], y: Tensor[M, f32]):
        tile = swell.shared_tensor("tile", f32, M)
        swell.write(tile, swell.read(x))
        swell.write(y, swell.read(tile, at={M: swell.local_position(M) + 1}, unchecked=True))

    error = fault_of(shift, Schedule(), np.ones(6, "f4"), np.ones(6, "f4"), **runner)
    assert "load is outside 'tile': the index along axis 0 is 6, and the shape is [6]" in str(error)


def test_a_page_that_a_copy_would_clip_is_reported(runner):
    @swell.kernel
    def paged(a: Tensor[M, K, bf16], b: Tensor[L, N, K, bf16], pages: Tensor[K, i32], c: Tensor[M, N, f32]):
        @swell.iterate(K, init=swell.zeros(f32, M, N))
        def total(acc):
            page = swell.read(pages, at={K: swell.origin(K)})
            return swell.mma(swell.read(a), swell.read(b, at={L: page}, unchecked=True), acc)

        swell.write(c, total)

    a, b, c = integers(16, 96), integers(2, 64, 96), np.zeros((16, 64), "f4")
    pages = np.array([1, 2, 1], "i4").repeat(32)
    arrays = a.astype(BF16), b.astype(BF16), pages, c
    schedule = Schedule().tile(M=16, N=64, K=32).waves(N=4).stage("a", "b", ahead=1)
    error = fault_of(paged, schedule, *arrays, **runner)
    assert "load is outside 'b': the index along axis 0 is 2, and the shape is [2, 64, 96]" in str(error)
    pages[32:64] = 1
    swell.jit(paged, schedule, backend=runner.get("backend"), check_bounds=True)(
        *arrays, device=runner["device"]
    )
    assert (c == a @ b[1].T).all()


def test_the_variable_switches_it_on_and_the_cache_tells_the_two_apart():
    code = (
        "import swell, test_bounds as t\n"
        "print('journal' in swell.compile(t.gather, t.ROWS, 'sm_90a').text('thread'))"
    )
    script = f"import sys; sys.path.insert(0, {os.path.dirname(__file__)!r})\n{code}"
    assert [python(script, SWELL_CHECK_BOUNDS=each) for each in "01"] == ["False", "True"]
    with pytest.raises(swell.InputError, match="cannot go into a header.*it checks bounds"):
        swell.compile(gather, ROWS, "sm_90a", check_bounds=True).header()


def test_a_gpu_stays_usable_after_a_wild_write(gpu):
    import torch

    @swell.kernel
    def scatter(rows: Tensor[M, i32], y: Tensor[L, i32]):
        swell.write(y, swell.read(rows), at={L: swell.Index(swell.read(rows)) * 1024}, unchecked=True)

    rows = torch.arange(1 << 20, dtype=torch.int32, device=gpu) * 2047
    y = torch.ones(2047 * 1024 + 1, dtype=torch.int32, device=gpu)
    with pytest.raises(swell.Fault, match="store is outside 'y'"):
        swell.jit(scatter, Schedule().tile(M=1024), check_bounds=True)(rows, y)
    assert (y[0].item(), y[-1].item(), y.sum().item()) == (0, 2047, len(y) + 2045)
