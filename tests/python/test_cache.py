import os
import subprocess
import sys

import numpy as np
import swell
from common import BUILD, python

# Prints a sum and how many kernels it had to compile.
PRODUCT = """import ml_dtypes, numpy, swell
ones = numpy.ones((8, 64), ml_dtypes.bfloat16)
print(swell.gemm(ones, ones, out_dtype="f32", device="sim:sm_90a").sum(), swell.cache_counts().compiled)"""


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_changed_helper_gives_the_new_result():
    helpers = []

    @swell.kernel(schedule=swell.Schedule().tile(N=32))
    def apply(x: swell.Tensor["N", swell.f32], y: swell.Tensor["N", swell.f32]):  # noqa: F821
        swell.write(y, helpers[-1](swell.read(x)))

    x, y = np.full(4, 5, "f4"), np.zeros(4, "f4")
    for helper in (lambda x: x + 2, lambda x: x * 2, lambda x: x * 3):
        helpers.append(helper)
        swell.compile(apply, target="cpu")(x, y)
        assert y[0] == helper(5)


def test_a_changed_size_type_stride_or_target_gives_the_new_result():
    def total_of(x, device):
        @swell.kernel(schedule=swell.Schedule().tile(N=64))
        def total(x: swell.Tensor["N", f"{x.dtype.kind}32"], y: swell.Tensor["One", swell.f32]):  # noqa: F821
            swell.write(
                y,
                swell.iterate("N", swell.zeros(swell.f32, "One"))(
                    lambda s: s + swell.sum(swell.read(x).to(swell.f32), "N")
                ),
            )

        y = np.zeros(1, "f4")
        swell.jit(total)(x, y, device=device)
        return y[0]

    numbers = np.arange(40, dtype="f4")
    for device in ("cpu", "sim:sm_90a", "sim:gfx950", "sim:gfx942"):
        for x in (numbers[:10], numbers[:20], numbers.astype("i4")[:20], numbers[::2]):
            assert total_of(x, device) == x.sum()


def test_a_read_only_cache_serves_what_it_has_and_takes_nothing(tmp_path):
    python(PRODUCT, SWELL_CACHE_DIR=str(tmp_path))
    before = entries(tmp_path)
    for path in [tmp_path, *tmp_path.rglob("*")]:
        path.chmod(0o555)
    # Modes do not stop root, so the process gives that up once it has loaded all that it needs.
    code = f"""import os, ml_dtypes, numpy, swell
swell.gemm(*[numpy.ones((8, 64), ml_dtypes.bfloat16)] * 2)
os.chdir({str(tmp_path)!r})
os.environ["SWELL_CACHE_DIR"] = "."
os.seteuid(os.geteuid() or 65534)
{PRODUCT}
print(swell.gemm(ones, ones[:4], out_dtype="f32", device="sim:sm_90a").sum(), *swell.cache_counts())"""
    assert python(code, SWELL_CACHE_DIR=str(before[0] / "below")).split() == "4096.0 1 2048.0 2 0 1".split()
    assert entries(tmp_path) == before


def test_processes_race_for_a_cold_cache_then_meet_a_damaged_and_an_unwritable_one(tmp_path):
    environment = os.environ | {"SWELL_CACHE_DIR": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", PRODUCT]
    racers = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(16)
    ]
    assert {racer.communicate(timeout=120)[0].split()[0] for racer in racers} == {"4096.0"}
    (entry,) = entries(tmp_path)
    assert python(PRODUCT, SWELL_CACHE_DIR=str(tmp_path)) == "4096.0 0"

    entry.write_bytes(entry.read_bytes()[:1000])
    assert python(PRODUCT, SWELL_CACHE_DIR=str(tmp_path)) == "4096.0 1"
    assert python(PRODUCT, SWELL_CACHE_DIR=str(tmp_path)) == "4096.0 0"
    # Unlike a folder's mode, this stops root too.
    assert python(PRODUCT, SWELL_CACHE_DIR=str(entry / "below")) == "4096.0 1"


def test_the_program_and_the_package_share_entries(tmp_path):
    ones = np.ones((8, 64), "f2")
    swell.save(tmp_path / "in.safetensors", {"a": ones, "b": ones})
    environment = {"XDG_CACHE_HOME": str(tmp_path), "SWELL_CACHE_DIR": ""}
    arguments = (
        "run gemm --device sim:sm_90a --set dynamic=M --set c=f16 --in in.safetensors --out out.safetensors"
    )
    subprocess.run(
        [BUILD / "bin/swell", *arguments.split()], cwd=tmp_path, env=os.environ | environment, check=True
    )
    assert len(entries(tmp_path / "swell")) == 1
    code = """import numpy, swell
swell.gemm(numpy.ones((8, 64), "f2"), numpy.ones((8, 64), "f2"), device="sim:sm_90a")
print(*swell.cache_counts())"""
    assert python(code, **environment) == "0 0 1"


def test_serving_compiles_at_most_eight_kernels_and_a_second_process_none(device, tmp_path):
    code = """import sys, torch, swell
torch.set_grad_enabled(False)
layer = swell.Linear.from_float(torch.nn.Linear(128, 64, device=sys.argv[1], dtype=torch.bfloat16))
before = swell.cache_counts()
swell.warm_up(layer, batch_sizes=range(1, 513))
warm = swell.cache_counts()
for size in range(1, 513, 7):
    layer(torch.ones(size, 128, device=sys.argv[1], dtype=torch.bfloat16))
print(warm.compiled - before.compiled, swell.cache_counts() == warm)"""
    compiles, is_warm = python(code, device, SWELL_CACHE_DIR=str(tmp_path)).split()
    assert 1 <= int(compiles) <= 8 and is_warm == "True"
    assert python(code, device, SWELL_CACHE_DIR=str(tmp_path)) == "0 True"
