"""Every writer, with no room: a limit on the size of files stands for a full disk."""

import contextlib
import os
import re
import resource
import subprocess
import sys

import numpy as np
import pytest
import swell
import twin
from common import BUILD, ROOT


def leave_no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (40, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextlib.contextmanager
def no_room():
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    leave_no_room()
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def program(line, folder, **options):
    command = [BUILD / "bin/swell", *line.replace("@", f"{twin.__file__}:").split()]
    environment = os.environ | {
        "SWELL_PYTHON": sys.executable,
        "PYTHONDONTWRITEBYTECODE": "1",
        "TMPDIR": str(folder),
    }
    # With no ptxas, whose files would fail before the command's own.
    environment |= {"PATH": "", "CUDA_HOME": ""}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    return subprocess.run(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture
def folder(tmp_path):
    ones = np.ones((16, 64), "f2")
    swell.save(tmp_path / "in", {"a": ones, "b": ones})
    swell.save(tmp_path / "packed", {"b": swell.pack(swell.quantize(ones, "mxfp4"), "gfx950")})
    (tmp_path / "out").write_text('{"swell_tunings": 1, "choices": {}}')
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "compile softmax --target sm_90a -o out",
        "compile softmax --target gfx950 --emit binary -o out",
        "explain softmax --target sm_90a --html -o out",
        "run gemm --device cpu --in in --out out",
        "quantize in out --format mxfp4",
        "pack in out --target gfx950",
        "unpack packed out",
        "compile @twin --target sm_90a -o out",
    ],
)
def test_a_command_says_so_and_leaves_the_older_file(line, folder):
    before = contents(folder)
    done = program(line, folder, preexec_fn=leave_no_room)
    # For AMD's chips the linker's temporary file comes first.
    assert done.returncode == 2 and re.search(
        r"cannot write (out: |a temporary file \()File too large", done.stderr
    )
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "--version",
        "list",
        "compile softmax --target sm_90a",
        "quantize in out --format mxfp4",
        "bench gemm --device cpu --shape M=1,N=1,K=8",
        "compile @twin --target sm_90a",
        "explain @twin --target gfx950",
    ],
)
def test_a_full_standard_output_is_an_error(line, folder):
    with open("/dev/full", "w") as full:
        done = program(line, folder, stdout=full)
    assert done.returncode == 2 and done.stderr.endswith("No space left on device\n"), done.stderr
    assert done.stderr.count("\n") == 1


def test_python_goes_on_after_saving_and_tuning_fail_and_compiles_without_its_cache(folder, monkeypatch):
    monkeypatch.setenv("SWELL_CACHE_DIR", str(folder / "cache"))

    @swell.kernel(schedule=swell.Schedule().tile(N=32))
    def triple(x: swell.Tensor["N", swell.f32], y: swell.Tensor["N", swell.f32]):  # noqa: F821
        swell.write(y, swell.read(x) * 3)

    before, x, y = contents(folder), np.ones(8, "f4"), np.zeros(8, "f4")
    writers = [
        lambda: swell.save(folder / "in", {"x": x}),
        lambda: swell.tune(triple, None, [x, y], file=folder / "out", progress=False),
    ]
    with no_room():
        swell.jit(triple)(x, y)
        for write in writers:
            with pytest.raises(swell.InputError, match="cannot write .*File too large"):
                write()
    assert (y == 3).all() and contents(folder) == before
    for write in writers:
        write()
    assert list(swell.Checkpoint(folder / "in")) == ["x"] and "triple" in (folder / "out").read_text()


def test_the_benchmark_keeps_its_earlier_results(folder, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/field")
    from field_report import write_whole

    before = contents(folder)
    with no_room(), pytest.raises(OSError):
        write_whole(folder / "out", bytes(100))
    assert contents(folder) == before
