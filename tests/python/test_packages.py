"""The wheel and the installed C++ library work outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import swell
import twin
from common import BUILD, ROOT


def call(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assembly(target):
    return swell.compile(twin.twin, target=target, shape={"K": 256}).asm()


def instructions(text):
    """AMD's assembly also has the source lines, which differ."""
    return [line.partition(" ; ")[0].strip() for line in text.splitlines() if re.match(r"\s+[@a-z]", line)]


def test_a_cpp_twin_built_against_the_installed_library_gives_the_same_code(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", "prefix", folder=tmp_path)
    project = Path(__file__).with_name("consumer_project")
    call(
        "cmake",
        project,
        "-B",
        "build",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        folder=tmp_path,
    )
    call("cmake", "--build", "build", folder=tmp_path)
    for target in ("sm_90a", "gfx950"):
        ours, theirs = (
            instructions(assembly(target)),
            instructions(call("build/twin", target, folder=tmp_path)),
        )
        assert ours == theirs and len(ours) > 100
    assert "v_mfma" in call("prefix/bin/swell", "compile", "gemm", "--target", "gfx942", folder=tmp_path)


def test_the_wheel_works_in_a_clean_environment(tmp_path, monkeypatch):
    # With the build's own compiler and Python, ccache has every object.
    monkeypatch.setenv(
        "CXX", re.search("CMAKE_CXX_COMPILER:.*=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    )
    pip = [sys.executable, "-m", "pip"]
    call(BUILD / "bin/swell-python", "-m", "pip", "wheel", "--no-deps", ROOT, folder=tmp_path)
    call(sys.executable, "-m", "venv", "--without-pip", "clean", folder=tmp_path)
    call(*pip, "--python", "clean", "install", "--no-compile", *tmp_path.glob("swell-*.whl"), folder=tmp_path)
    code = """import importlib.util, ml_dtypes, numpy, swell
ones = numpy.ones((2, 64), ml_dtypes.bfloat16)
print(swell.gemm(ones, swell.quantize(ones, "mxfp4"), device="sim:gfx950").sum(), importlib.util.find_spec("torch"))"""
    assert call("clean/bin/python", "-c", code, folder=tmp_path) == "256 None\n"
    assert "v_mfma" in call("clean/bin/swell", "compile", "gemm", "--target", "gfx942", folder=tmp_path)
    shutil.copy(twin.__file__, tmp_path)
    line = "clean/bin/swell compile twin.py:twin --target sm_90a --shape K=256"
    assert call(*line.split(), folder=tmp_path) == assembly("sm_90a")
    assert len(list(tmp_path.glob("clean/lib/*/site-packages/swell/py.typed"))) == 1
