"""FILE.py:NAME as the program's KERNEL."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import swell
import twin
from common import BF16, BUILD, integers, random_mxfp4

FILE = twin.__file__


def program(line, *more, status=0, **environment):
    command = [BUILD / "bin/swell", *line.replace("@", f"{FILE}:").split(), *more]
    environment = os.environ | {"SWELL_PYTHON": sys.executable} | environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def test_compile_and_explain(tmp_path):
    expected = swell.compile(twin.twin, target="sm_90a", shape={"K": 256}).asm()
    assert program("compile @twin --target sm_90a --shape K=256", SWELL_PYTHON="") == expected
    program("compile @twin --target gfx950 --emit binary -o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes().startswith(b"\x7fELF") and len(list(tmp_path.iterdir())) == 1
    explained = json.loads(program("explain @twin --target gfx942 --set schedule=mi355 --json"))
    assert (explained["threads"], explained["spills"]) == (256, 0)


def test_run_packs_a_files_tensors_as_the_kernel_declares(tmp_path):
    data, scales, b = random_mxfp4(20, 96)
    a = integers(3, 96)
    swell.save(tmp_path / "in", {"a": a.astype(BF16), "b": data, "b_scale": scales})
    program("run @twin --device sim:sm_90a --in", tmp_path / "in", "--out", tmp_path / "out")
    np.testing.assert_array_equal(
        swell.Checkpoint(tmp_path / "out")["c"], np.maximum(a @ b.T / 2, 0).astype(BF16)
    )


def test_settings_go_to_a_function_that_makes_the_kernel(tmp_path):
    swell.save(tmp_path / "in", {"x": np.ones((1, 2), "f4")})
    line = "run @scale --device cpu --set factor=2.5 --set schedule=elementwise --in"
    program(line, tmp_path / "in", "--out", tmp_path / "out")
    assert swell.Checkpoint(tmp_path / "out")["y"].tolist() == [[2.5, 2.5]]


def test_check_compares_with_cpu():
    from swell._run_files import _compare

    assert "equals cpu bit for bit" in program("run @twin --device sim:gfx950 --shape M=5,N=70,K=160 --check")
    with pytest.raises(swell.Fault, match=r"at \(1,\) it is 2.0, not 2.5"):
        _compare("c", np.array([1, 2], "f4"), np.array([1, 2.5], "f4"))


@pytest.mark.parametrize(
    "line, message",
    [
        (
            "compile @broken --set schedule=h100",
            f"twin.py:{twin.broken.function.__code__.co_firstlineno + 2}: ",
        ),
        ("compile @absent", "it has twin, broken"),
        ("compile @scale", "--set schedule=NAME"),
        ("compile @twin --set tile=1", "unknown setting 'tile'"),
        ("compile @twin --shape K=x", "K is 'x'"),
        ("compile absent.py:twin", "absent.py"),
    ],
)
def test_bad_input_exits_with_2(line, message):
    assert message in program(line, "--target", "sm_90a", status=2)


def test_a_missing_python_is_named():
    missing = str(Path(FILE).with_name("no-python"))
    assert "set SWELL_PYTHON" in program("compile @twin --target sm_90a", status=2, SWELL_PYTHON=missing)


def test_tune_keeps_a_schedule_in_the_file(tmp_path):
    line = "tune @scale --device cpu --shape M=8,N=8 --set factor=2 --set schedule=elementwise --json -o"
    report = json.loads(program(line, tmp_path / "t.json"))
    stored = json.loads((tmp_path / "t.json").read_text())
    assert list(stored["choices"].values()) == [report["trials"][0]["choice"]]


def test_bench_reports_a_time_and_refuses_a_simulator():
    assert "cannot read mine.py" in program("bench mine.py:gemm --shape M=1", status=2)
    line = "bench @scale --shape M=8,N=8 --set factor=2 --set schedule=elementwise --json --device"
    report = json.loads(program(line, "cpu"))
    assert report["shape"] == {"M": 8, "N": 8} and report["microseconds"] > 0
    assert "does not model time" in program(line, "sim:sm_90a", status=2)
