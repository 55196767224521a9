import importlib.util
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import swell
from common import BUILD, ROOT
from ml_dtypes import bfloat16


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/python.md",
        "docs/pytorch.md",
        "docs/kernels.md",
        "docs/growing-a-schedule.md",
        "docs/tuning.md",
        "docs/debugging.md",
    ],
)
def test_the_examples_run(page):
    """Blocks that are marked `python`. Those marked `py` need a model or several ranks."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert any("assert" in block for block in blocks)
    names = {}
    for block in blocks:
        exec(compile(block, page, "exec"), names)


def blocks_of(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    assert found
    return found


def run_commands(text, folder):
    for program, *arguments in map(shlex.split, text.splitlines()):
        done = subprocess.run(
            [BUILD / "bin" / program, *arguments], cwd=folder, capture_output=True, text=True
        )
        if "LLVM component" in done.stderr:
            pytest.skip("this build has no LLVM component")
        assert done.returncode == 0, done.stderr
        writes = "-o" in arguments or "--out" in arguments
        assert (folder / arguments[-1]).stat().st_size if writes else done.stdout


@pytest.mark.parametrize("page", ["command-line.md", "debugging.md", "direct-back-end.md"])
def test_the_commands_run(page, tmp_path):
    run_commands("".join(blocks_of(page, "sh")), tmp_path)


def test_the_tuners_commands_run_on_a_smaller_shape(tmp_path):
    run_commands("".join(blocks_of("tuning.md", "sh")).replace("8192", "128"), tmp_path)
    assert "N=128 K=128" in (tmp_path / "tunings.json").read_text()


def test_the_emulators_example_multiplies(tmp_path):
    a, b = (np.random.default_rng(rows).integers(-2, 3, (rows, 64)).astype(bfloat16) for rows in (128, 64))
    swell.save(tmp_path / "in.safetensors", {"a": a, "b": b, "c": np.full((128, 64), np.nan, bfloat16)})
    (tmp_path / "launch.json").write_text(blocks_of("emulator.md", "json")[0])
    run_commands(blocks_of("emulator.md", "sh")[0], tmp_path)
    c = safetensors.torch.load_file(tmp_path / "out.safetensors")["c"].float().numpy()
    assert (c == a.astype("f4") @ b.astype("f4").T).all()


def test_the_c_example_compiles_with_its_header(tmp_path):
    (block,) = blocks_of("command-line.md", "c")
    run_commands(re.match(r"/\* (.*) \*/", block)[1], tmp_path)
    arguments = "CUdeviceptr a, CUdeviceptr b, CUdeviceptr c, int m, CUstream stream"
    (tmp_path / "user.c").write_text(f'#include "gemm.h"\nvoid multiply({arguments}) {{\n{block}}}\n')
    # Triton brings cuda.h.
    headers = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia/include"
    command = ["cc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-isystem", headers, "user.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
