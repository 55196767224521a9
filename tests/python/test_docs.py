import re
import shlex
import subprocess

import pytest
from common import BUILD, ROOT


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


@pytest.mark.parametrize("page", ["command-line.md", "debugging.md", "direct-back-end.md"])
def test_the_commands_run(page, tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    commands = [shlex.split(line) for block in blocks for line in block.splitlines()]
    assert commands
    for program, *arguments in commands:
        done = subprocess.run(
            [BUILD / "bin" / program, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        if "LLVM component" in done.stderr:
            pytest.skip("this build has no LLVM component")
        assert done.returncode == 0, done.stderr
        assert (tmp_path / arguments[-1]).stat().st_size if "-o" in arguments else done.stdout
