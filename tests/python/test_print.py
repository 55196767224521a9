"""Printing from a kernel. Each expected list is made with NumPy, in the order that the manual promises."""

import linecache

import numpy as np
import pytest
import swell
from common import BF16, integers
from swell import Schedule, Tensor, bf16, f32, i32, producer
from swell._arrays import numpy_type

M, N, K = swell.dims("M N K")


def run(kernel, schedule, *arrays, device, **options):
    with swell.capture() as printed:
        swell.jit(kernel, schedule, **options)(*arrays, device=device)
    return [(each.label, each.origin, each.steps, each.value.astype("f8").tolist()) for each in printed]


def test_loops_and_branches_print_in_program_order(runner):
    @swell.kernel
    def walk(x: Tensor[M, K, f32], counts: Tensor[M, i32], y: Tensor[M, f32]):
        count = swell.read(counts, at={M: swell.origin(M)})
        swell.print("count", count)

        @swell.iterate(K, init=swell.zeros(f32, M))
        def total(sums):
            tile = swell.read(x)
            swell.print("x", tile)

            @swell.repeat(1, swell.Index(count))
            def _(i):
                swell.when(i != 2)(lambda: swell.print("i", i * 2**33 - swell.origin(K)))

            swell.print("sums", sums)
            return sums + swell.sum(tile, K)

        swell.write(y, total)

    x, counts, y = integers(11, 20), np.array([4] * 4 + [0] * 4 + [2] * 3, "i4"), np.zeros(11, "f4")
    expected = []
    for m in range(0, 11, 4):
        expected.append(("count", {M: m}, (), counts[m]))
        for step, k in enumerate(range(0, 20, 8)):
            at = {M: m, K: k}
            expected.append(("x", at, (step,), x[m : m + 4, k : k + 8].tolist()))
            expected += [("i", at, (step, i - 1), i * 2**33 - k) for i in range(1, counts[m]) if i != 2]
            expected.append(("sums", at, (step,), x[m : m + 4, :k].sum(1).tolist()))
    assert run(walk, Schedule().tile(M=4, K=8), x.astype("f4"), counts, y, dynamic=[M], **runner) == expected
    assert (y == x.sum(1)).all()


def test_a_while_loop_counts_its_steps(runner):
    @swell.kernel
    def halve(x: Tensor[M, i32]):
        @swell.repeat_while(lambda left: left > 0, init=swell.read(x, at={M: 0}))
        def _(left):
            swell.print("left", left)
            return left >> 1

    expected = [("left", {}, (step,), left) for step, left in enumerate([5, 2, 1])]
    assert run(halve, Schedule(), np.array([5], "i4"), **runner) == expected


def test_every_type_keeps_its_bits(runner):
    types = ["u8", "i8", "i16", "u32", "i64", "f16", "bf16", "f32", "e4m3", "e5m2"]
    raw = np.random.default_rng(0).integers(0, 256, (2, 5), "u1").repeat(4, 0).T.copy() ^ np.arange(
        8, dtype="u1"
    )
    arrays = [raw[:, : numpy_type(each).itemsize].copy().view(numpy_type(each))[:, 0] for each in types]

    @swell.kernel
    def show(
        a: Tensor[M, swell.u8],
        b: Tensor[M, swell.i8],
        c: Tensor[M, swell.i16],
        d: Tensor[M, swell.u32],
        e: Tensor[M, swell.i64],
        f: Tensor[M, swell.f16],
        g: Tensor[M, bf16],
        h: Tensor[M, f32],
        i: Tensor[M, swell.e4m3],
        j: Tensor[M, swell.e5m2],
    ):
        for each in (a, b, c, d, e, f, g, h, i, j):
            swell.print("", swell.read(each))
        swell.print("", swell.position(M) < 2)

    with swell.capture() as printed:
        swell.jit(show, Schedule(), backend=runner.get("backend"))(*arrays, device=runner["device"])
    arrays.append(np.arange(5) < 2)
    assert [(each.value.dtype, each.value.tobytes()) for each in printed] == [
        (each.dtype, each.tobytes()) for each in arrays
    ]


def product(prints_sums):
    @swell.kernel
    def gemm(a: Tensor[M, K, bf16], b: Tensor[N, K, bf16], c: Tensor[M, N, f32]):
        swell.print("rows", swell.extent(M))

        @swell.iterate(K, init=swell.zeros(f32, M, N))
        def total(acc):
            left = swell.read(a)
            swell.when(swell.origin(N) == 0)(lambda: swell.print("a", left))
            acc = swell.mma(left, swell.read(b), acc)
            if prints_sums:
                swell.print("acc", acc)
            return acc

        if prints_sums is not None:
            swell.print("c", total)
        swell.write(c, total)

    return gemm


def check_product(schedule, tile, prints_sums, runner, rows=20, columns=70):
    tm, tn, tk = tile
    a, b, c = (
        integers(rows, 2 * tk + 8),
        integers(columns, 2 * tk + 8, seed=2),
        np.zeros((rows, columns), "f4"),
    )
    expected = []
    for m in range(0, rows, tm):
        for n in range(0, columns, tn):
            left, right = a[m : m + tm], b[n : n + tn]
            expected.append(("rows", {M: m, N: n}, (), len(left)))
            for step, k in enumerate(range(0, a.shape[1], tk)):
                at, end = {M: m, N: n, K: k}, k + tk
                expected += [("a", at, (step,), left[:, k:end].tolist())] * (n == 0)
                expected += [("acc", at, (step,), (left[:, :end] @ right[:, :end].T).tolist())] * bool(
                    prints_sums
                )
            expected += [("c", {M: m, N: n}, (), (left @ right.T).tolist())] * (prints_sums is not None)
    schedule = schedule.tile(M=tm, N=tn, K=tk)
    assert run(product(prints_sums), schedule, a.astype(BF16), b.astype(BF16), c, **runner) == expected
    assert (c == a @ b.T).all()


def by_producers():
    return Schedule().waves(N=4).stage("a", "b", ahead=2, by=producer)


SM90 = {
    "overlapped": (lambda: by_producers().overlap_products().persistent(), True),
    "teams": (lambda: by_producers().persistent().teams(2), True),
    "surplus_in_cluster": (lambda: by_producers().cluster(M=4), True),
    "mirrored": (lambda: by_producers().mirror(M), True),
    "split": (lambda: by_producers().split(K=2), False),
    "split_in_cluster": (lambda: by_producers().split(K=2, reduce="cluster"), False),
    "stream": (lambda: by_producers().split(K=3, reduce="stream"), False),
    "atomic": (lambda: by_producers().split(K=2, reduce="atomic"), None),
}


@pytest.mark.parametrize("name", SM90)
def test_hoppers_schedules_print_what_the_kernel_means(name, device):
    schedule, prints_sums = SM90[name]
    check_product(
        schedule(), (8, 64, 32), prints_sums, {"device": "sim:sm_90a" if device == "cpu" else device}
    )


@pytest.mark.parametrize("chip, backend", [("gfx950", "direct"), ("gfx950", "llvm"), ("gfx942", "direct")])
def test_phases_of_divided_and_staggered_tiles_print_whole_tiles(chip, backend):
    work = swell.Work
    phases = [[work.copy("a"), work.copy("b"), work.read("a"), work.read("b")], [work.multiply()]]
    schedule = Schedule().waves(N=2).divide(M=2).stage("a", "b", ahead=1, slots=3).phases(*phases).stagger()
    check_product(schedule, (32, 32, 32), True, {"device": f"sim:{chip}", "backend": backend}, 40, 40)


def test_a_split_refuses_to_print_a_part_as_if_it_were_the_sum():
    with pytest.raises(
        swell.InputError, match=r"cannot be split: the print at .*test_print.py:\d+ does more"
    ):
        swell.compile(product(True), by_producers().tile(M=8, N=64, K=32).split(K=2), "sm_90a")


def counting(capacity):
    @swell.kernel
    def count(x: Tensor[M, f32]):
        swell.print("x", swell.read(x), capacity=capacity)
        swell.when(swell.origin(M) == 0)(lambda: swell.print("rare", 7))

    return count


def test_passing_a_capacity_is_stated_and_costs_no_other_print(runner, capsys):
    x, schedule = np.arange(5 * 512, dtype="f4"), Schedule().tile(M=512)
    assert len(run(counting(5), schedule, x, **runner)) == 6
    kernel = swell.jit(counting(3), schedule, backend=runner.get("backend"))
    with pytest.raises(swell.InputError) as error, swell.capture() as printed:
        kernel(x, device=runner["device"])
    kept = [each for each in printed if each.label == "x"]
    assert f"'x' ran 5 times, past its capacity of 3, and {5 - len(kept)} of those" in str(error.value)
    assert len(printed) - 1 == len(kept) <= 3
    assert all((each.value == x[each.origin[M] :][:512]).all() for each in kept)
    kernel(x, device=runner["device"])
    assert "'x' ran 5 times, past its capacity of 3" in capsys.readouterr().out.splitlines()[-1]


def test_the_text_has_the_line_the_place_and_every_digit(capsys):
    @swell.kernel
    def show(x: Tensor[M, K, f32]):
        swell.iterate(K)(lambda: swell.print("x", swell.read(x)))

    swell.jit(show, Schedule().tile(M=2, K=2))(np.array([[0.1, -20, np.nan], [1 / 3, 0, -0.0]], "f4"))
    place = f"{__file__}:{show.function.__code__.co_firstlineno + 2}"
    assert capsys.readouterr().out == (
        f"{place}: x at M=0 K=0, step 0: f32[M=2, K=2]\n         0.1         -20\n  0.33333334           0\n"
        f"{place}: x at M=0 K=2, step 1: f32[M=2, K=1]\n  nan\n   -0\n"
    )


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90a"])
def test_what_was_printed_before_a_fault_is_kept(device):
    @swell.kernel
    def wild(x: Tensor[N, f32], y: Tensor[M, f32]):
        swell.print("index", swell.position(M) + 100)
        swell.write(y, swell.read(x, at={N: swell.position(M) + 100}, unchecked=True))

    with pytest.raises(swell.Fault, match="outside"), swell.capture() as printed:
        swell.jit(wild, Schedule().waves(M=1))(np.zeros(2, "f4"), np.zeros(2, "f4"), device=device)
    assert [each.value.tolist() for each in printed] == [[100, 101]]
    assert "swell.print" in linecache.getline(printed[0].file, printed[0].line)


def test_importing_everything_leaves_pythons_print():
    names = {}
    exec("import swell; swell.print; from swell import *", names)
    assert "capture" in names and "print" not in names


def test_a_header_and_a_bad_capacity_are_refused():
    with pytest.raises(swell.InputError, match=r"cannot go into a header.*it prints at .*test_print.py:\d+"):
        swell.compile(counting(1), Schedule().tile(M=4), "sm_90a").header()
    for capacity in (-1, 1e6):
        with pytest.raises(swell.InputError, match=f"capacity of print 'x' is {capacity}; give"):
            counting(capacity).trace()


def test_a_graph_refuses_a_kernel_that_prints_and_stays_usable(gpu):
    import torch

    x, kernel = torch.zeros(8, device=gpu), swell.jit(counting(0), Schedule().tile(M=4))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(swell.InputError, match="cannot be captured in a graph.*it prints at"):
            kernel(x)
        x += 1
    graph.replay()
    with torch.cuda.stream(torch.cuda.Stream()), swell.capture() as printed:
        torch.cuda.synchronize()
        x *= 3
        kernel(x)
    assert [each.value.tolist() for each in printed] == [[3] * 4, 7, [3] * 4]
