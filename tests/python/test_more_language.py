"""Math functions, rearranged tiles, while loops, atomics, 8-bit casts and int8 products, on every device."""

import math

import ml_dtypes
import numpy as np
import pytest
import swell
from swell import Schedule, Tensor, f32, i8, i32, read, write

M, N, K, L = swell.dims("M N K L")


def run(kernel, runner, *tensors, schedule=None, shape=None, **tile):
    schedule = schedule or Schedule().tile(**tile)
    swell.jit(kernel, schedule, shape=shape, backend=runner.get("backend"))(*tensors, device=runner["device"])
    return tensors[-1]


def apply(functions, runner, *arguments):
    """A row for each function."""

    @swell.kernel
    def each(x: Tensor[K, N, f32], y: Tensor[L, N, f32]):
        operands = [read(x, {K: i}) for i in range(len(arguments))]
        for i, function in enumerate(functions):
            write(y, function(*operands), {L: i})

    x = np.array(arguments, "f4")
    return run(each, runner, x, np.zeros((len(functions), x.shape[1]), "f4"), N=256)


def numbers():
    random = np.random.default_rng(0)
    wide = random.uniform(-2, 2, 120) * 2.0 ** np.linspace(-130, 126, 120).round()
    edges = [
        0,
        0.5,
        1,
        1.5,
        2.5,
        0.49999997,
        2**23 - 0.5,
        2**23 + 1,
        math.pi,
        math.pi / 4,
        math.inf,
        math.nan,
    ]
    return np.array([*wide, *random.normal(0, 2, 110), *edges, *[-float(each) for each in edges]], "f4")


@np.errstate(all="ignore")
def test_functions_are_within_their_stated_errors(runner):
    x = numbers()
    exact = {swell.floor: np.floor, swell.ceil: np.ceil, swell.trunc: np.trunc, swell.round: np.rint}
    close = {
        swell.sin: np.sin,
        swell.cos: np.cos,
        swell.tanh: np.tanh,
        swell.erf: np.vectorize(math.erf),
        swell.rsqrt: lambda x: 1 / np.sqrt(x),
        swell.log: np.log,
    }
    results = dict(zip(exact | close, apply([*exact, *close], runner, x), strict=True))
    for ours, theirs in (exact | close).items():
        want = theirs(x.astype("f8"))
        slack = {swell.log: 2.0**-22}.get(ours, 2.0**-149)
        np.testing.assert_allclose(
            results[ours], want, 0 if ours in exact else 2.0**-21, slack, err_msg=ours.__name__
        )
        assert (np.signbit(results[ours]) == np.signbit(want))[want == 0].all(), ours.__name__


@np.errstate(all="ignore")
def test_pow_has_the_special_cases_of_c(runner):
    values = [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, 2**24 + 2, math.inf, -math.inf, math.nan]
    x, y = (each.ravel() for each in np.meshgrid(values, values))
    got, want = apply([swell.pow], runner, x, y)[0], np.power(x, y).astype("f4")
    np.testing.assert_allclose(got, want, 2.0**-15)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz"])
def test_a_cast_to_eight_bits_rounds_to_nearest_even_and_saturates(runner, name):
    dtype, type = getattr(ml_dtypes, f"float8_{name}"), name.removesuffix("fn")
    codes = np.sort(np.arange(256, dtype="u1").view(dtype).astype("f4"))
    codes = codes[np.isfinite(codes)]
    ties = (codes[1:] + codes[:-1]) / 2
    x = np.concatenate(
        [codes, ties, np.nextafter(ties, 1e9), np.nextafter(ties, -1e9), numbers()], dtype="f4"
    )
    x = np.resize(x, 2048)

    @swell.kernel
    def narrow(x: Tensor[N, f32], y: Tensor[N, type]):
        write(y, read(x).to(type))

    got = run(narrow, runner, x, np.zeros(x.shape, dtype), N=2048)
    want = np.where(np.isinf(x) & (name == "e5m2"), x, x.clip(codes[0], codes[-1])).astype(dtype)
    assert np.isnan(got.astype("f4")[np.isnan(x)]).all()
    assert (got.view("u1") == want.view("u1"))[~np.isnan(x)].all()


def swap_neighbours(tile, dim):
    """A helper: any function that a kernel calls is traced into it."""
    place = swell.local_position(dim)
    return swell.slice(tile, {dim: place + 1 - place % 2 * 2})


def test_slices_take_what_exists_of_a_tile(runner):
    @swell.kernel
    def slices(x: Tensor[M, N, i32], column: Tensor[M, i32], y: Tensor[M, N, i32]):
        tile = swell.permute(read(x) * 2, N, M)
        write(column, swell.slice(tile, {N: 3}))
        write(y, swap_neighbours(tile, N))

    x = np.arange(1, 78, dtype="i4").reshape(11, 7)
    column, y = np.zeros(11, "i4"), np.zeros_like(x)
    run(slices, runner, x, column, y, M=4, N=8)
    assert (column == 2 * x[:, 3]).all()
    assert (y == 2 * np.pad(x, [(0, 0), (0, 1)])[:, [1, 0, 3, 2, 5, 4, 7]]).all()


@swell.kernel
def fold(x: Tensor[M, N, f32], y: Tensor[M, L, K, f32]):
    write(y, swell.reshape(read(x) + 1, N, (K, L)))


def test_reshape_keeps_the_row_major_order(runner):
    x = np.arange(5 * 21, dtype="f4").reshape(5, 21)
    y = run(fold, runner, x, np.zeros((5, 4, 6), "f4"), M=2, N=24)
    assert (y == np.pad(x + 1, [(0, 0), (0, 3)]).reshape(5, 6, 4).transpose(0, 2, 1)).all()


@pytest.mark.parametrize("tile", [21, 32])
def test_reshape_refuses_tiles_of_two_sizes(tile):
    with pytest.raises(swell.InputError, match="reshape's"):
        run(fold, {"device": "cpu"}, np.zeros((5, 21), "f4"), np.zeros((5, 4, 6), "f4"), M=2, N=tile)


def test_a_while_loop_runs_until_its_condition_fails(runner):
    @swell.kernel
    def collatz(x: Tensor[N, i32], steps: Tensor[N, i32]):
        @swell.repeat_while(lambda value, _: swell.max(value, N) > 1, init=[read(x), swell.zeros(i32, N)])
        def last(value, count):
            goes_on = value > 1
            following = swell.select((value & 1) == 0, value >> 1, value * 3 + 1)
            return swell.select(goes_on, following, value), count + goes_on.to(i32)

        write(steps, last[1])

    x = np.array([1] * 8 + [2, 3, 6, 7, 9, 1, 4, 5, 16, 12], "i4")
    assert run(collatz, runner, x, x * 0, N=8).tolist() == [0] * 8 + [1, 7, 8, 16, 19, 0, 2, 5, 4, 9]


def test_a_while_loop_follows_a_list_and_stages_nothing_ahead(runner):
    @swell.kernel
    def follow(links: Tensor[M, i32], x: Tensor[M, N, f32], y: Tensor[N, f32]):
        @swell.repeat_while(lambda row, _: row >= 0, init=[swell.zeros(i32), swell.zeros(f32, N)])
        def last(row, total):
            return read(links, {M: row}), total + read(x, {M: row})

        write(y, last[1])

    x, links = np.arange(5 * 64, dtype="f4").reshape(5, 64), np.array([3, 0, -1, 4, 2], "i4")
    y = run(follow, runner, links, x, np.zeros(64, "f4"), schedule=Schedule().tile(N=64).stage("x", ahead=2))
    assert (y == x[[0, 3, 4, 2]].sum(0)).all()


def test_workgroups_take_work_from_a_counter(runner):
    @swell.kernel
    def share(counter: Tensor[K, i32], taken: Tensor[L, i32]):
        def take():
            return swell.atomic_add(counter, swell.full(i32, value=1), {K: 0}, mask=swell.origin(N) >= 0)

        @swell.repeat_while(lambda item: item < swell.size(L), init=take())
        def _(item):
            swell.atomic_add(taken, item + 1, {L: item})
            return take()

    counter = np.zeros(1, "i4")
    assert run(share, runner, counter, np.zeros(9, "i4"), shape={N: 3}, N=1).tolist() == [*range(1, 10)]
    assert counter == 12


@pytest.mark.parametrize("type, dtype", [("i32", "i4"), ("u32", "u4"), ("f32", "f4")])
def test_atomics_combine_in_global_and_shared_memory(runner, type, dtype):
    updates = {swell.atomic_min: np.minimum, swell.atomic_max: np.maximum}
    x = np.random.default_rng(1).integers(-(2**31), 2**31, (9, 40)).astype(dtype)
    if type == "f32":
        x[:, 0], x[:, 1], x[5, 2] = -abs(x[:, 0]), abs(x[:, 1]), -np.nan
    else:
        updates |= {
            swell.atomic_and: np.bitwise_and,
            swell.atomic_or: np.bitwise_or,
            swell.atomic_xor: np.bitwise_xor,
        }

    @swell.kernel
    def combine(
        x: Tensor[M, N, type], y: Tensor[L, N, type], swapped: Tensor[M, N, type], own: Tensor[L, M, N, type]
    ):
        tile = read(x)
        scratch = swell.shared_tensor("scratch", type, M, N)
        old = swell.atomic_exchange(swapped, tile)
        for i, update in enumerate(updates):
            update(y, tile, {L: i})
            write(scratch, old)
            update(scratch, tile)
            write(own, swell.atomic_exchange(scratch, tile), {L: i})

    start = x[0] if type == "f32" else x[0] // 3
    y, swapped = np.tile(start, (len(updates), 1)), x[::-1].copy()
    if type == "f32":
        swapped[3, 2] = 1
    before = swapped.copy()
    own = run(combine, runner, x, y, swapped, np.zeros((len(updates), 9, 40), dtype), M=4, N=32)
    np.testing.assert_array_equal(swapped, x)
    for i, function in enumerate(updates.values()):
        np.testing.assert_array_equal(y[i], function(start, function.reduce(x)))
        np.testing.assert_array_equal(own[i], function(before, x))


@swell.kernel
def products(a: Tensor[M, K, i8], b: Tensor[N, K, i8], c: Tensor[M, N, i32]):
    @swell.iterate(K, init=swell.full(i32, M, N, value=2**31 - 9))
    def total(sums):
        return swell.mma(read(a), read(b), sums)

    write(c, total)


@pytest.mark.parametrize("variant", ["plain", "staged"])
def test_int8_products_are_exact_and_wrap(runner, variant):
    is_amd = "gfx" in runner["device"]
    schedule = Schedule().tile(M=64, N=32 if is_amd else 40, K=32).waves(M=4)
    if variant == "staged":
        schedule = Schedule().tile(M=64, N=64, K=128).waves(M=4).stage("a", "b", ahead=1)
    random = np.random.default_rng(2)
    a, b = (random.integers(-128, 128, (rows, 272), "i1") for rows in (70, 45))
    c = run(products, runner, a, b, np.zeros((70, 45), "i4"), schedule=schedule)
    assert (c == (a.astype("i8") @ b.astype("i8").T + 2**31 - 9).astype("i4")).all()


@pytest.mark.parametrize(
    "target, instruction",
    [("sm_90a", "k32.s32.s8.s8"), ("gfx950", "v_mfma_i32_16x16x64_i8"), ("gfx942", "v_mfma_i32_16x16x32_i8")],
)
def test_int8_products_use_the_matrix_instructions(target, instruction):
    assert instruction in swell.compile(products, Schedule().tile(M=64, N=64, K=64).waves(M=4), target).asm()
