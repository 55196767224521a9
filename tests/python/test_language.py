import inspect
import re

import numpy as np
import pytest
import swell
from common import BF16, ROOT, integers, random_mxfp4
from swell import Schedule, Tensor, Work, bf16, f32, i32, mxfp4, producer, read, u32, write

M, N, K, L = swell.dims("M N K L")
on_both = pytest.mark.parametrize("where", ["cpu", "sim:sm_90a"])


@swell.kernel
def gemm(a: Tensor[M, K, bf16], b: Tensor[N, K, mxfp4], c: Tensor[M, N, f32]):
    @swell.iterate(K, init=swell.zeros(f32, M, N))
    def total(acc):
        return swell.mma(read(a), read(b), acc)

    write(c, total)


def run(kernel, where, *tensors, **tile):
    swell.jit(kernel, Schedule().tile(**tile))(*tensors, device=where)
    return tensors[-1]


@pytest.mark.parametrize(
    "where, schedule",
    [
        ("cpu", Schedule().tile(M=8, N=16, K=32)),
        ("sim:sm_90a", Schedule().tile(M=16, N=64, K=64).waves(N=4).split(K=2, reduce="atomic")),
        (
            "sim:sm_90a",
            Schedule()
            .tile(M=16, N=64, K=64)
            .waves({N: 4})
            .assume(K % 64 == 0)
            .stage("a", "b", into=swell.shared, ahead=2, by=producer)
            .cluster(N=2)
            .bands(N=2)
            .cut(K=2)
            .accumulate("exact")
            .overlap_products()
            .persistent(),
        ),
        (
            "sim:gfx950",
            Schedule()
            .tile(M=32, N=128, K=128)
            .waves(N=4)
            .stage("a", ahead=1)
            .stage("b", into=swell.registers, ahead=1)
            .divide(M=2)
            .phases([Work.copy("a", M=0), Work.multiply(M=0)], [Work.copy("a", M=1), Work.multiply(M=1)])
            .instruction(16)
            .interleave()
            .prioritize_products()
            .spread_over_dies(),
        ),
    ],
    ids=["cpu", "split", "sm_90a", "gfx950"],
)
def test_a_product_is_exact_under_each_chips_directives(where, schedule):
    data, scales, b = random_mxfp4(130, 256)
    a, c = integers(19, 256), np.full((19, 130), np.nan, "f4")
    compiled = swell.compile(gemm, schedule, where.removeprefix("sim:"), shape={K: 256})
    compiled(a.astype(BF16), c=c, b=swell.wrap(data, scales, mxfp4), device=where)
    np.testing.assert_array_equal(c, a @ b.T)
    assert compiled.explain().schedule == repr(schedule)


def test_each_argument_of_a_directive_arrives():
    schedule = Schedule().split(K=3, reduce="stream").unroll(K=5).teams(2).stagger().drain(False)
    text = repr(schedule.interleave(mma=7, global_load=8, shared_read=9).stage("a", ahead=4, slots=6))
    assert repr(Schedule().defer_products().mirror(M)) == "defer_products mirror(M)"
    assert repr(Schedule().balance(M, [16, 24])) == "balance(M, 24, 16)"
    for piece in ["K=3", "stream", "unroll(K=5)", "teams(2)", "stagger", "drain(off)", "ahead=4", "slots=6"]:
        assert piece in text
    assert re.search(r"interleave\D+7\D+8\D+9", text)


def test_python_has_every_directive_of_the_header():
    directives = set(
        re.findall(r"^  Schedule& (\w+)\(", (ROOT / "include/swell/schedule.h").read_text(), re.M)
    )
    assert len(directives) > 10 and directives <= set(dir(Schedule))


@on_both
def test_integer_operators_mean_what_they_mean_in_python(where):
    formulas = [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: a // -3 + 7 % b - 100 // b,
        lambda a, b: (~a ^ b) & (5 | -a) + (abs(a) << 2) - (b >> 1),
        lambda a, b: 3 - a * b,
    ]

    @swell.kernel
    def table(a: Tensor[N, i32], b: Tensor[N, i32], results: Tensor[L, N, i32]):
        for row, formula in enumerate(formulas):
            write(results, formula(read(a), read(b)), at={L: row})

    a, b = (each.ravel().astype("i4") for each in np.meshgrid(range(-9, 10), [-4, -1, 2, 5]))
    results = run(table, where, a, b, np.zeros((len(formulas), len(a)), "i4"), N=32)
    np.testing.assert_array_equal(results, [formula(a, b) for formula in formulas])


@on_both
def test_a_loop_carries_several_values_between_bounds_that_it_has_read(where):
    @swell.kernel
    def summary(x: Tensor[M, N, f32], end: Tensor[i32], y: Tensor[M, f32]):
        start = swell.zeros(f32, M), swell.full(f32, M, value=-np.inf)

        @swell.iterate(N, start, begin=2, end=read(end))
        def last(total, peak):
            return total + swell.sum(read(x), N), swell.maximum(peak, swell.max(read(x), N))

        @swell.repeat(1, 4, init=last[0])
        def scaled(counter, value):
            return value * counter.to(f32)

        write(y, swell.branch(read(end) > 50, lambda: scaled - last[1] / 2, lambda: -scaled))

        @swell.when(swell.origin(M) == 4)
        def _():
            write(y, swell.full(f32, M, value=9), mask=~(swell.position(M) != 5))

    x = integers(7, 100)
    expected = 6 * x[:, 2:77].sum(1) - x[:, 2:77].max(1) / 2
    expected[5] = 9
    y = run(summary, where, x.astype("f4"), np.array(77, "i4"), np.zeros(7, "f4"), M=4, N=32)
    np.testing.assert_array_equal(y, expected)


@on_both
def test_gathers_shared_tensors_and_atomics(where):
    @swell.kernel
    def reverse(table: Tensor[L, N, f32], rows: Tensor[M, i32], sums: Tensor[N, f32], y: Tensor[M, N, u32]):
        tile = swell.shared_tensor("tile", f32, M, N)
        bits = swell.shared_view("bits", tile, u32, M, N, offset_bytes=0)
        picked = read(table, at={L: read(rows)})
        write(tile, picked)
        write(y, read(bits, at={N: swell.extent(N) - 1 - swell.local_position(N)}))
        swell.atomic_add(sums, picked)

    table, rows, sums = integers(9, 32).astype("f4"), np.array([8, 0, 3, 3, 5], "i4"), np.zeros(32, "f4")
    y = run(reverse, where, table, rows, sums, np.zeros((5, 32), "u4"), M=4, N=32)
    np.testing.assert_array_equal(y.view("f4"), table[rows, ::-1])
    np.testing.assert_array_equal(sums, table[rows].sum(0))


@on_both
def test_an_encoding_written_in_python(where):
    def decode(part, n, k):
        return swell.scaled(((part(0, n, k // 8) >> k % 8 * 4) & 15).to(bf16) - 8, part(1, n))

    int4 = swell.Encoding(
        "int4",
        (1, 8),
        lambda n, k: [swell.Part("", u32, (n, k // 8)), swell.Part("_scale", f32, (n,))],
        decode,
    )

    @swell.kernel
    def unpack(w: Tensor[N, K, int4], y: Tensor[N, K, f32]):
        write(y, read(w).to(f32))

    words, scales = np.random.default_rng(0).integers(0, 2**32, (3, 4), "u4"), np.array([1, -2, 0.5], "f4")
    codes = (words[..., None] >> np.arange(0, 32, 4) & 15).reshape(3, 32)
    y = run(unpack, where, int4((3, 32), words, scales), np.zeros((3, 32), "f4"), N=4, K=32)
    np.testing.assert_array_equal(y, (codes - 8.0) * scales[:, None])


def test_only_an_output_that_says_so_works_in_place():
    def doubling(*option):
        @swell.kernel
        def double(x: Tensor[N, f32], y: "Tensor[(N, f32, *option)]"):
            write(y, read(x) * 2)

        return double

    x = np.arange(5, dtype="f4")
    with pytest.raises(swell.InputError, match="'y' overlaps 'x'"):
        run(doubling(), "cpu", x, x, N=4)
    assert run(doubling(swell.in_place), "cpu", x, x, N=4).tolist() == [0, 2, 4, 6, 8]


@pytest.mark.parametrize(
    "mistake, advice",
    [
        (lambda x: 1 if read(x) > 0 else 2, "swell.when"),
        (lambda x: list(range(swell.size(N))), "swell.iterate"),
        (lambda x: list(range(N)), r"swell.size\(N\)"),
        (lambda x: [each for each in read(x)], "swell.repeat"),
        (lambda x: max(read(x), 0), "swell.maximum"),
        (lambda x: float(read(x)), "no Python number"),
        (lambda x: read(x) + read(x).to(bf16), "cast it"),
        (lambda x: read(x) + x, r"swell.read\(tensor\)"),
        (lambda x: read(x).to(i32) / 2, "write //"),
        (lambda x: read(x).to("f31"), "unknown element type 'f31'"),
        (lambda x: read(x).to(i32) + 2**70, "64 bits"),
        (lambda x: swell.position(N) // 0, "0"),
        (lambda x: write(x, read(x).to(bf16)), "bf16"),
        (lambda x: swell.iterate(K, swell.zeros(f32, N))(lambda acc: None), "returns 0"),
        (lambda x: Schedule().tile(N=0), "from 1 to"),
        (lambda x: Schedule().stage("x", into="lds"), "shared and registers"),
    ],
)
def test_a_mistake_names_its_line_and_the_way_out(mistake, advice):
    @swell.kernel
    def broken(x: Tensor[N, f32]):
        mistake(x)

    with pytest.raises(swell.InputError, match=advice) as caught:
        swell.compile(broken, Schedule().tile(N=32), "cpu")
    assert (caught.value.file, caught.value.line) == (__file__, mistake.__code__.co_firstlineno)
    assert str(caught.value).startswith(f"{__file__}:{caught.value.line}: ")
    with pytest.raises(swell.InputError, match="no kernel is being built"):
        swell.zeros(f32, N)


def test_the_compiler_and_the_simulator_name_python_lines_too():
    @swell.kernel
    def stray(x: Tensor[L, f32], y: Tensor[N, f32]):
        write(y, read(x, at={L: swell.position(N) + 1}, unchecked=True))

    line = inspect.currentframe().f_lineno - 2
    for _ in ("compiled", "from the cache"):
        with pytest.raises(swell.Fault, match=f"test_language.py:{line}: "):
            run(stray, "sim:sm_90a", np.zeros(32, "f4"), np.zeros(32, "f4"), N=32)
    with pytest.raises(swell.InputError, match=f"test_language.py:{line + 7}: .*nothing"):
        swell.compile(stray, Schedule().tile(N=32).stage("nothing"), "sm_90a", {L: 32})


def test_an_exception_in_a_loops_body_reaches_the_caller():
    @swell.kernel
    def broken(x: Tensor[N, f32]):
        swell.iterate(N)(lambda: {}["key"])

    with pytest.raises(KeyError):
        swell.compile(broken, Schedule().tile(N=32), "cpu")


@on_both
def test_ranks_and_prefix_sums(where):
    @swell.kernel
    def ranked(x: Tensor[M, N, f32], values: Tensor[M, K, f32], spans: Tensor[M, K, i32]):
        sums = swell.prefix_sum(read(x), N)
        best, places = swell.top_k(sums, N, K)
        write(values, best)
        write(spans, places + 100 * swell.arg_max(sums, N) + 10000 * swell.arg_min(sums, N))

    x, values = integers(3, 20).astype("f4"), np.empty((3, 4), "f4")
    spans = run(ranked, where, x, values, np.empty((3, 4), "i4"), M=2, N=32)
    sums = x.cumsum(1)
    places = np.argsort(-sums, 1, kind="stable")[:, :4]
    assert np.array_equal(values, np.take_along_axis(sums, places, 1))
    assert np.array_equal(spans, places + (100 * sums.argmax(1) + 10000 * sums.argmin(1))[:, None])
