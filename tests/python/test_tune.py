import json

import ml_dtypes
import numpy
import pytest
import swell
from swell import Schedule, Tensor, f32

M, N = swell.dims("M N")


@swell.kernel
def double(x: Tensor[M, N, f32], y: Tensor[M, N, f32]):
    swell.write(y, swell.read(x) * 2)


def test_a_kernel_is_tuned_once_and_its_tensors_are_left_alone(tmp_path, capsys):
    x, y = numpy.arange(1024, dtype="f4").reshape(32, 32), numpy.zeros((32, 32), "f4")
    start = Schedule().tile(M=8, N=8)
    first = swell.tune(double, start, [x, y], file=tmp_path / "t.json", most_timed=3)
    assert "timing" in capsys.readouterr().err
    assert len(first.trials) > 3 and not y.any() and start == Schedule().tile(M=8, N=8)
    assert swell.tune(double, start, [x, y], file=tmp_path / "t.json") == (first.schedule, [])
    swell.jit(double, first.schedule)(x, y)
    assert (y == 2 * x).all()


def test_gemm_takes_its_schedule_from_the_file(tmp_path):
    random = numpy.random.default_rng(0)
    a = random.integers(-3, 4, (2, 4, 256)).astype(ml_dtypes.bfloat16)
    w = swell.quantize(random.integers(-3, 4, (64, 256)).astype("f4"), "mxfp4")
    file = tmp_path / "t.json"
    trials = swell.tune_gemm(a, w, out_dtype="f32", file=file, most_timed=2, progress=False)
    stored = json.loads(file.read_text())
    ((key, choice),) = stored["choices"].items()
    assert choice == trials[0].choice
    assert (swell.gemm(a, w, out_dtype="f32", tuning=file) == a.astype("f4") @ swell.dequantize(w).T).all()

    stored["choices"][key] = "tile=wrong"
    (tmp_path / "bad.json").write_text(json.dumps(stored))
    with pytest.raises(swell.InputError, match="bad.json has a bad choice"):
        swell.gemm(a, w, out_dtype="f32", tuning=tmp_path / "bad.json")


def test_a_simulator_is_refused(tmp_path):
    x = numpy.zeros((8, 8), "f4")
    with pytest.raises(swell.InputError, match="does not model time"):
        swell.tune(double, Schedule().tile(M=8, N=8), [x, x.copy()], device="sim:sm_90a", file=tmp_path / "t")
