"""Ctrl-C and SIGTERM in the middle of long work."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import swell
from common import BUILD
from swell import Schedule, Tensor, f32, i32, read, write

N = swell.Dim("N")


@swell.kernel(schedule=Schedule().tile(N=1024).waves(N=1))
def count(steps: Tensor[N, i32], y: Tensor[N, f32]):
    write(y, swell.repeat(0, swell.max(read(steps), N), swell.zeros(f32, N))(lambda _, x: x + 1))


@contextlib.contextmanager
def ctrl_c_when(is_time):
    """Expects the block to end with the KeyboardInterrupt that a signal's handler raises in it."""

    def handle(*_):
        if is_time():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    usual = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


def after(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90a", "sim:gfx950"])
@pytest.mark.parametrize("long_tile", [0, 1])
def test_a_simulation_stops_on_whichever_thread_and_the_next_works(device, long_tile):
    kernel, steps, y = swell.jit(count), np.full((2, 1024), 300, "i4"), np.zeros((2, 1024), "f4")
    kernel(steps.ravel(), y.ravel(), device=device)
    steps[long_tile], y[:] = 2_000_000, -1
    with ctrl_c_when(after(0.05)):
        kernel(steps.ravel(), y.ravel(), device=device)
    assert (y[long_tile] == -1).all()
    kernel(np.full(2048, 5, "i4"), y.ravel(), device=device)
    assert (y == 5).all()


def test_a_compile_stops_and_leaves_nothing_in_the_cache():
    lengths, traced = [1000], []

    @swell.kernel(schedule=Schedule().tile(N=8192).waves(N=1))
    def long(x: Tensor[N, f32], y: Tensor[N, f32]):
        value = read(x)
        for _ in range(lengths[-1]):
            value = value * value
        write(y, value)
        traced.append(after(0.05))

    before = swell.cache_counts()
    with ctrl_c_when(lambda: traced and traced[0]()):
        swell.compile(long, target="sm_90a")
    assert swell.cache_counts() == before
    lengths.append(1)
    assert "mul.rn.f32" in swell.compile(long, target="sm_90a").asm()


def test_tuning_stops_and_leaves_its_file_as_it_was(tmp_path):
    file, steps, y = tmp_path / "tuning.json", np.ones(1024, "i4"), np.zeros(1024, "f4")
    swell.tune(count, None, [steps[:512], y[:512]], file=file, progress=False)
    before = file.read_bytes()
    with ctrl_c_when(after(0.1)):
        swell.tune(count, None, [steps * 50_000, y], file=file, progress=False)
    assert file.read_bytes() == before and os.listdir(tmp_path) == ["tuning.json"]
    assert swell.tune(count, None, [steps, y], file=file, progress=False).trials


def signalled(command, is_time, number, **options):
    """Freezes the process to look at it, so that the signal comes at the moment that `is_time` saw."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        while True:
            process.send_signal(signal.SIGSTOP)
            event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert event.si_code == os.CLD_STOPPED, process.stderr.read()
            if is_time():
                break
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        return process.stderr.read(), process.wait(60)


def heed_sigint():
    """A shell has its background jobs ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(
    "writer, number", [("program", "SIGINT"), ("program", "SIGTERM"), ("python", "SIGTERM")]
)
def test_a_signal_during_a_write_leaves_the_older_file_and_no_other(writer, number, tmp_path):
    source, result = tmp_path / "in", tmp_path / "out"
    swell.save(source, {"x": np.zeros(1 << 27, "u1")})
    result.write_text("old")
    command = [BUILD / "bin/swell", "quantize", source, result, "--format", "mxfp4"]
    if writer == "python":
        code = "import sys, swell; swell.save(sys.argv[2], swell.Checkpoint(sys.argv[1]))"
        command = [sys.executable, "-c", code, source, result]

    def is_writing():
        return any(each.stat().st_size < 1 << 26 for each in tmp_path.glob(".*.partial"))

    assert signalled(command, is_writing, signal.Signals[number], preexec_fn=heed_sigint) == (
        "",
        -signal.Signals[number],
    )
    assert result.read_bytes() == b"old" and sorted(os.listdir(tmp_path)) == ["in", "out"]
    source.unlink()


def test_a_signal_while_ptxas_runs_leaves_no_folder(tmp_path):
    (tmp_path / "ptxas").write_text("#!/bin/sh\nkill -TERM $PPID\n")
    (tmp_path / "ptxas").chmod(0o755)
    command = [BUILD / "bin/swell", *"compile softmax --target sm_90a --emit binary -o out".split()]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | dict.fromkeys(("PATH", "TMPDIR"), str(tmp_path))
    )
    assert done.returncode == -signal.SIGTERM and os.listdir(tmp_path) == ["ptxas"]


def test_ctrl_c_ends_the_command_for_a_python_kernel_quietly(tmp_path):
    (tmp_path / "slow.py").write_text("raise KeyboardInterrupt")
    command = [sys.executable, "-m", "swell", "compile", f"{tmp_path}/slow.py:k", "--target", "sm_90a"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")
