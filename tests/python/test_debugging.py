"""The tools of docs/debugging.md."""

import os
import re
import subprocess

import pytest
import twin
from common import BUILD

SMALL_GEMM = "gemm --shape M=64,N=64,K=512 --set b=mxfp4 --target"


def program(line, status=0, **environment):
    command = [BUILD / "bin/swell", *line.split()]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("kernel", [f"{SMALL_GEMM} sm_90a", f"{twin.__file__}:twin --target sm_90a"])
def test_passes_are_shown_though_the_kernel_is_cached(kernel):
    cached = program(f"compile {kernel} --emit distributed").stdout
    done = program(f"compile {kernel} --emit distributed --print-after stagger-groups --time-passes")
    assert done.stdout == cached
    printed, timings = done.stderr.split("\npass ")
    assert printed == f"// after stagger_groups, run 1\n{cached}"
    rows = {line.split()[0]: line.split()[1:] for line in timings.splitlines()}
    assert rows["distribute"][0] == "1" and int(rows["simplify"][0]) > 1
    assert int(rows["lower"][3]) > int(rows["distribute"][3])


def test_all_prints_after_every_run_of_every_pass():
    log = program(f"compile {SMALL_GEMM} gfx950 --backend direct --print-after all --time-passes").stderr
    runs = {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+) +\S+ +\S+ +\d+$", log, re.M)}
    assert {name: int(run) for name, run in re.findall(r"^// after (\w+), run (\d+)$", log, re.M)} == runs
    assert {"specialize", "use_windows"} < set(runs)


def test_a_pass_that_did_not_run_is_refused(tmp_path):
    done = program(f"compile {SMALL_GEMM} sm_90a --print-after simplfy -o {tmp_path}/out", status=2)
    assert "did you mean 'simplify'?" in done.stderr and not list(tmp_path.iterdir())
