"""Each refusal that docs/limits.md lists and that no other page's tests cover."""

import re
import struct

import numpy as np
import pytest
import swell
from common import python
from swell import Schedule, Tensor, f32, i32, read, write

M, N = swell.dims("M N")
tiles = Schedule().tile(M=1, N=64).waves(N=1)
HERE = r"test_limits.py:\d+: "


def applying(function):
    @swell.kernel(schedule=tiles)
    def apply(x: Tensor[M, N, f32], y: Tensor[M, N, f32]):
        write(y, function(read(x)))

    return apply


def result_of(function, device=None):
    y = np.zeros((1, 64), "f4")
    swell.jit(applying(function))(y + 1, y, device=device)
    return y[0, 0]


def copy_of_rank(rank, tile=1):
    dims = [f"D{axis}" for axis in range(rank)]

    @swell.kernel(schedule=Schedule().tile(dict.fromkeys(dims, tile)))
    def copy(x: Tensor[(*dims, f32)], y: Tensor[(*dims, f32)]):
        write(y, read(x))

    return copy


def test_rank():
    x, y = np.full((1,) * 64, 3, "f4"), np.zeros((1,) * 64, "f4")
    swell.jit(copy_of_rank(64))(x, y)
    assert y.item() == 3
    with pytest.raises(swell.InputError, match=HERE + "this has 65 dimensions, and the limit is 64"):
        copy_of_rank(65).trace()


@pytest.mark.parametrize("target", ["cpu", "sm_90a"])
@pytest.mark.parametrize("rank", [2, 4])
def test_elements_of_a_tile(rank, target):
    with pytest.raises(swell.InputError, match=HERE + r"a tile of \[65536, .* more than 268435456 elements"):
        swell.compile(copy_of_rank(rank, 65536), target=target)


def test_elements_of_a_thread():
    with pytest.raises(swell.InputError, match="each thread would hold 2048 elements"):
        swell.compile(copy_of_rank(1), Schedule().tile(D0=65536).waves(D0=1), "sm_90a")


def test_sizes_whose_product_overflows():
    with pytest.raises(swell.InputError, match="does not fit in 64 bits"):
        swell.compile(copy_of_rank(4), target="cpu", shape={f"D{axis}": 2**31 - 1 for axis in range(4)})
    with pytest.raises(swell.InputError, match="D0 as 2147483648; a size is a whole number below"):
        swell.compile(copy_of_rank(1), target="cpu", shape={"D0": 2**31})


@pytest.mark.parametrize(
    "directive, most",
    [
        (lambda n: Schedule().tile(N=n), 65536),
        (lambda n: Schedule().unroll(N=n), 16),
        (lambda n: Schedule().divide(N=n), 16),
        (lambda n: Schedule().stage("x", ahead=n), 63),
        (lambda n: Schedule().stage("x", slots=n), 64),
        (lambda n: Schedule().cut(N=n), 1024),
        (lambda n: Schedule().bands(N=n), 1024),
        (lambda n: Schedule().persistent(n), 1024),
    ],
)
def test_numbers_of_a_schedule(directive, most):
    directive(most)
    with pytest.raises(swell.InputError, match=rf"{HERE}.* is {most + 1}; it must be from \d to {most}$"):
        directive(most + 1)


def loops(depth, value):
    return swell.repeat(0, 2, value)(lambda _, inner: loops(depth - 1, inner)) if depth else value + 1


def branches(depth, value, condition):
    if depth == 0:
        return value + 1
    return swell.branch(condition, lambda: branches(depth - 1, value, condition), lambda: value)


def test_nesting():
    def branching(depth):
        return lambda x: branches(depth, x, swell.cast(swell.size(N), i32) > 0)

    assert result_of(lambda x: loops(10, x), device="sim:sm_90a") == 1025
    assert result_of(branching(100), device="sim:sm_90a") == 2
    with pytest.raises(swell.InputError, match=HERE + "more than 10 loops are inside each other"):
        result_of(lambda x: loops(11, x))
    with pytest.raises(swell.InputError, match=HERE + "more than 100 loops and branches"):
        result_of(branching(101))


def test_terms_of_an_index_and_the_way_out():
    def scrambled(number, settle=lambda step: step):
        for _ in range(30):
            number = settle((number * 3 + number // 7 + 1) % 1009)
        return number

    with pytest.raises(swell.InputError, match="an index has more than 1000 terms"):
        result_of(lambda x: scrambled(swell.position(N)))

    def on_tiles(x):
        return x * scrambled(swell.position(N), lambda step: swell.cast(step, i32)).to(f32)

    assert result_of(on_tiles, device="sim:sm_90a") == scrambled(0)


def test_values_of_a_trace():
    def endless(x):
        while True:
            x = x * x

    with pytest.raises(swell.InputError, match=HERE + "the kernel has more than 131072 values"):
        applying(endless).trace()


def test_values_of_a_compile():
    def long(x):
        for _ in range(5000):
            x = x * x
        return x

    with pytest.raises(swell.InputError, match="'apply' grows past 1048576 values as it is compiled"):
        swell.compile(applying(long), Schedule().tile(M=1, N=16384).waves(N=1), "sm_90a")


def test_tensors():
    with pytest.raises(swell.InputError, match="more than 4096 tensors, from s4094 on"):
        applying(lambda x: [swell.shared_tensor(f"s{number}", f32, N) for number in range(5000)]).trace()


def test_bytes_of_arguments():
    def with_tensors(count):
        names = {"swell": swell, "T": Tensor[N, f32]}
        exec(
            f"def many({', '.join(f'x{i}: T' for i in range(count))}): swell.write(x0, swell.read(x1))", names
        )
        return swell.compile(swell.kernel(names["many"]), Schedule().tile(N=128), "sm_90a")

    assert len(re.findall(r"\.param \.u64", with_tensors(511).asm())) == 512
    with pytest.raises(swell.InputError, match="4160 bytes of arguments, and sm_90a takes 4096"):
        with_tensors(512)


def test_long_names_need_no_limit():
    kernel = applying(lambda x: x)
    kernel.name = "k" * 100_000
    assert kernel.name in swell.compile(kernel, target="sm_90a").asm()


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90a"])
def test_a_loop_whose_bound_is_data_is_refused_before_it_runs(device):
    def counting(x):
        return swell.repeat(0, swell.max(swell.max(x, M), N).to(i32) * 2_000_000_000, x)(lambda _, y: y + 1)

    with pytest.raises(swell.Fault, match=HERE + ".* has 2000000000 steps, .* SWELL_SIMULATOR_STEPS"):
        result_of(counting, device=device)


def test_every_simulator_stops_at_its_limit():
    code = """import numpy, swell
@swell.kernel(schedule=swell.Schedule().tile(N=64).waves(N=1))
def long(x: swell.Tensor["N", swell.f32], y: swell.Tensor["N", swell.f32]):
    def inner(_, value): return swell.repeat(0, 300, value)(lambda _, z: z * z + 1)
    swell.write(y, swell.repeat(0, 300, swell.read(x))(inner))
for device in ("cpu", "sim:sm_90a", "sim:gfx950", "sim:gfx942"):
    try: swell.jit(long)(numpy.ones(64, "f4"), numpy.ones(64, "f4"), device=device)
    except swell.Error as error: print(error)"""
    reports = python(code, SWELL_SIMULATOR_STEPS="20000").splitlines()
    assert len(reports) == 4 and all(
        re.match("<string>:4: .*after 20000 .* to end", each) for each in reports
    )
    assert python(code, SWELL_SIMULATOR_STEPS="many").count("set it to a positive whole number") == 4


def test_headers_of_safetensors(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(struct.pack("<Q", 100_000_001))
    with pytest.raises(swell.InputError, match="header of 100000001 bytes, and the limit is 100000000"):
        swell.Checkpoint(path)
    header = f'{{"a":{{"dtype":"U8","shape":{[1] * 65},"data_offsets":[0,1]}}}}'.encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + b"x")
    with pytest.raises(swell.InputError, match="'a' has 65 axes, and the limit is 64"):
        swell.Checkpoint(path)
    with pytest.raises(swell.InputError, match="would have a header of 1000000.. bytes"):
        swell.save(path, {"n" * 100_000_000: np.zeros(1)})
