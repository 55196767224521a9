"""How much longer gemm's default schedule takes than the tuner's best, on random shapes. Needs an H100."""

import argparse
import json
import math
import random
import statistics
import subprocess
import tempfile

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


def tune(program: str, device: str, shape: str, formats: str) -> tuple[float, float, str]:
    """The microseconds without tuning and with it, and the tuner's choice."""
    settings = [word for each in formats.split() for word in ("--set", each)]
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "tune", "gemm", "--device", device, "--shape", shape, *settings]
        done = subprocess.run([*command, "--json", "-o", f"{folder}/t.json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    trials = json.loads(done.stdout)["trials"]
    untuned = next(trial for trial in trials if not trial["choice"])
    return untuned["microseconds"], trials[0]["microseconds"], trials[0]["choice"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swell", default="swell", help="the program")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--count", type=int, default=28, help="how many shapes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamic", action="store_true", help="give M at launch, as a server does")
    options = parser.parse_args()
    dice = random.Random(options.seed)
    ratios = []
    for index in range(options.count):
        formats = FORMATS[index % len(FORMATS)] + (" dynamic=M" if options.dynamic else "")
        m, n, k = (random_size(dice, *each) for each in ((4, 2048, 1), (1024, 16384, 64), (2048, 16384, 128)))
        untuned, tuned, choice = tune(options.swell, options.device, f"M={m},N={n},K={k}", formats)
        ratios.append(untuned / tuned)
        print(f"{ratios[-1]:.3f} {untuned:7.1f} us  {m}x{n}x{k}  {formats}  {choice}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


main()
