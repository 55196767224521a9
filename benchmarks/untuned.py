"""How much longer gemm's default schedule takes than the tuner's best, on random shapes. Needs an H100."""

import argparse
import contextlib
import functools
import json
import math
import random
import signal
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO

FORMATS = [
    "b=mxfp4",
    "b=bf16",
    "a=e4m3 b=e4m3 scales=tensor accumulate=fast",
    "b=mxfp4",
    "a=e4m3 b=e4m3 scales=row",
    "a=e4m3 b=e4m3 scales=block128",
    "a=e4m3 b=mxfp4 scales=row accumulate=fast",
]


def random_size(dice: random.Random, least: int, most: int, multiple: int) -> int:
    return int(math.exp(dice.uniform(math.log(least), math.log(most)))) // multiple * multiple


class Tuners:
    """Processes that compile side by side. While one times its candidates, the others are stopped."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.running: set[subprocess.Popen[str]] = set()

    @contextlib.contextmanager
    def alone(self, tuner: subprocess.Popen[str]) -> Iterator[None]:
        with self.turn:
            others = self.running - {tuner}
            for other in others:
                other.send_signal(signal.SIGSTOP)
            try:
                yield
            finally:
                for other in others:
                    other.send_signal(signal.SIGCONT)

    def run(self, command: list[str], output: IO[str]) -> None:
        with self.turn:
            tuner = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True)
            self.running.add(tuner)
        assert tuner.stderr
        line = ""
        for line in tuner.stderr:
            # A stage prints its line when it ends, and timing follows checking.
            if "checking" in line:
                with self.alone(tuner):
                    line = tuner.stderr.readline()
        if tuner.wait() != 0:
            raise SystemExit(line)


def compare(tuners: Tuners, command: list[str], case: tuple[str, str]) -> float:
    """The time without tuning over the time with it."""
    shape, formats = case
    settings = [word for each in formats.split() for word in ("--set", each)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        tuners.run([*command, "--shape", shape, *settings, "--json", "-o", f"{folder}/t.json"], output)
        output.seek(0)
        trials = json.load(output)["trials"]
    untuned = next(trial["microseconds"] for trial in trials if not trial["choice"])
    ratio = untuned / trials[0]["microseconds"]
    print(f"{ratio:.3f} {untuned:7.1f} us  {shape}  {formats}  {trials[0]['choice']}\n", end="", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swell", default="swell", help="the program")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--count", type=int, default=28, help="how many shapes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=8, help="how many tuners compile at once")
    options = parser.parse_args()
    dice = random.Random(options.seed)
    cases = []
    for index in range(options.count):
        m, n, k = (random_size(dice, *each) for each in ((4, 2048, 1), (1024, 16384, 64), (2048, 16384, 128)))
        cases.append((f"M={m},N={n},K={k}", FORMATS[index % len(FORMATS)]))
    command = [options.swell, "tune", "gemm", "--device", options.device]
    with ThreadPoolExecutor(options.jobs) as pool:
        ratios = list(pool.map(functools.partial(compare, Tuners(), command), cases))
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


main()
