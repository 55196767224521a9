"""The commands on the library's kernels other than gemm."""

import json
import subprocess

import numpy as np
import pytest
import swell
from common import BUILD


def program(*words, status=0):
    done = subprocess.run(
        [BUILD / "bin/swell", *map(str, words)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


@pytest.mark.parametrize("name", swell._core.Operator.names())
def test_every_kernels_cases_pass_in_the_simulator(name):
    assert f"ok      {name} " in program("selftest", name, "--device", "sim:sm_90a")


def test_run_reads_scales_and_writes_packed_matrices(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 3, 64)).astype("f4")
    files = "--in", tmp_path / "in", "--out", tmp_path / "out"
    want = swell.quantize(x.reshape(6, 64), "mxfp4")
    for name, tensors in (("quantize", {"x": x}), ("pack", {"x": want.data, "x_scale": want.scales})):
        swell.save(tmp_path / "in", tensors)
        program("run", name, *files, "--set", "layout=k_major")
        got = swell.Checkpoint(tmp_path / "out")["y"]
        assert got.layout == "k_major" and (swell.dequantize(got) == swell.dequantize(want)).all()
    swell.save(tmp_path / "in", {"x": x, "wieght": x[0, 0]})
    assert "'wieght', which rms_norm does not use" in program("run", "rms_norm", *files, status=2)


def test_compile_shows_any_launch_and_leaves_out_what_it_can():
    words = "compile", "quantize", "--target", "sm_90a", "--set", "format=e4m3", "--set", "scaling=tensor"
    assert "swell_quantize(" in program(*words)
    assert "red.global.max.u32" in program(*words, "--set", "launch=largest")
    assert "its launches are zero, largest, quantize" in program(*words, "--set", "launch=least", status=2)


def test_bench_counts_the_bytes_and_tune_says_why_it_cannot():
    result = json.loads(program("bench", "softmax", "--shape", "M=2,N=64", "--json"))
    assert result["terabytes_per_second"] * result["microseconds"] * 1e6 == pytest.approx(512)
    assert "no space of schedules" in program("tune", "softmax", status=2)
