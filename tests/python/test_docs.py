import re

import pytest
from common import ROOT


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
