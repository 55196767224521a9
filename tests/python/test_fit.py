"""gemm's model of the H100 against the times that it was fitted to."""

import lzma
import subprocess
import sys

import numpy as np
import pytest
from common import BUILD, ROOT

SWEEP = BUILD / "bin/sweep"


@pytest.fixture(scope="module")
def lines():
    return lzma.decompress((ROOT / "benchmarks/h100_times.txt.xz").read_bytes()).decode().splitlines()


def sweep(command, lines):
    return subprocess.run([SWEEP, command], input="\n".join(lines), capture_output=True, text=True)


@pytest.mark.parametrize("kind", range(8))
def test_the_estimates_are_near_the_times(lines, kind):
    """Fails if the rough model or the features change without a new fit."""
    result = sweep("estimate", [line for line in lines if line.startswith(f"{kind} ")])
    measured, estimated = np.loadtxt(result.stdout.splitlines())[:, -2:].T
    errors = abs(np.log(estimated / measured))
    assert len(errors) > 1000
    assert np.median(errors) < 0.02
    assert np.quantile(errors, 0.9) < 0.06


def test_a_fit_writes_tilings_of_each_kind(lines, tmp_path):
    pytest.importorskip("torch")
    times, source = tmp_path / "times.txt", tmp_path / "fit.cpp"
    times.write_text("\n".join(lines[::10]))
    script = [sys.executable, ROOT / "benchmarks/fit_gemm.py", times, "--sweep", SWEEP]
    subprocess.run([*script, "--passes", "1", "--least-gain", "0", "--out", source], check=True)
    tables = source.read_text().split("std::to_array<Tiling>({\n")[1:]
    assert len(tables) == 8
    assert all(table.startswith("{{") for table in tables)
    assert "nan" not in source.read_text()


@pytest.mark.parametrize("line", ["0 0 0 16 4096", "9 0 0 16 4096 4096 16 64 256 1 4 1 1 1 1 0 4 1 7.5"])
def test_a_damaged_line_is_named(line):
    result = sweep("describe", [line])
    assert result.returncode == 2
    assert line in result.stderr
