"""Fits gemm's model of the H100 to a sweep's times, and writes it as C++. docs/tuning.md has the steps."""

import argparse
import lzma
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy
import torch
from torch import Tensor, nn

KINDS = "decoded wide narrow promoted narrow_decoded scales_by_block scales_by_row loaded_scales".split()
RING_DEPTHS = [3, 4, 5, 6, 8]
NETWORKS, HIDDEN, TRAITS = 3, 64, 5
# The columns that `sweep describe` prints.
CASE, TILING, STAGES, MICROSECONDS, ROUGH_NS, FEATURES = slice(6), [0, *range(6, 14)], 16, 18, 19, 20
SHAPES_PER_STEP = 48
SHARED_SCALE, RING_SCALE = 0.1, 0.02


@dataclass
class Times:
    """One row for each trial. Those of one shape were timed together."""

    features: Tensor
    tiling: Tensor
    ring: Tensor
    shape: Tensor
    log_rough: Tensor
    log_time: Tensor

    def __getitem__(self, rows: Tensor) -> "Times":
        return Times(*(column[rows] for column in vars(self).values()))

    def least(self, values: Tensor) -> Tensor:
        """For each row, the least value of its shape."""
        blank = torch.full((int(self.shape.max()) + 1,), torch.inf)
        return blank.scatter_reduce(0, self.shape, values, "amin")[self.shape]


class Network(nn.Module):
    def __init__(self, features: Tensor, tilings: int) -> None:
        super().__init__()
        self.mean, self.spread = features.mean(0), features.std(0).clamp(min=0.25)
        self.traits = nn.Parameter(torch.zeros(tilings, TRAITS))
        self.first = nn.Linear(features.shape[1] + TRAITS, HIDDEN)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        # A trial teaches one depth of ring, so the depths share an output and add small ones of their own.
        self.shared = nn.Linear(HIDDEN, 1)
        self.rings = nn.Linear(HIDDEN, len(RING_DEPTHS))

    def third(self) -> tuple[Tensor, Tensor]:
        return (
            SHARED_SCALE * self.shared.weight + RING_SCALE * self.rings.weight,
            SHARED_SCALE * self.shared.bias + RING_SCALE * self.rings.bias,
        )

    def forward(self, times: Times) -> Tensor:
        inputs = torch.cat([(times.features - self.mean) / self.spread, self.traits[times.tiling]], 1)
        outputs = nn.functional.linear(self.second(self.first(inputs).relu()).relu(), *self.third())
        return times.log_rough + outputs.gather(1, times.ring[:, None])[:, 0]


def read_times(sweep: str, files: list[Path]) -> tuple[Times, numpy.ndarray, Tensor]:
    """The times, the kind and the sizes of each tiling, and a number for each row's N and K."""
    lines = b"".join(
        lzma.decompress(each.read_bytes()) if each.suffix == ".xz" else each.read_bytes() for each in files
    )
    described = subprocess.run([sweep, "describe"], input=lines, stdout=subprocess.PIPE, check=True)
    rows = numpy.loadtxt(described.stdout.decode().splitlines(), numpy.float32)
    tilings, tiling = numpy.unique(rows[:, TILING].astype(int), axis=0, return_inverse=True)
    shape = numpy.cumsum((rows[:, CASE] != numpy.roll(rows[:, CASE], 1, 0)).any(1))
    layer = numpy.unique(rows[:, CASE][:, -2:], axis=0, return_inverse=True)[1]
    ring = numpy.searchsorted(RING_DEPTHS, rows[:, STAGES])
    logs = numpy.log([rows[:, ROUGH_NS], 1000 * rows[:, MICROSECONDS]])
    columns = rows[:, FEATURES:], tiling.ravel(), ring, shape, *logs
    return Times(*map(torch.tensor, columns)), tilings, torch.tensor(layer.ravel())


def loss_of(error: Tensor, weight: Tensor, shape: Tensor) -> Tensor:
    """An error that a whole shape shares, as a change of clocks is, changes no choice and counts little.

    One that is far too hopeful counts most, since it has a slow plan picked.
    """
    shape = shape.unique(return_inverse=True)[1]
    sums = torch.zeros(int(shape.max()) + 1, 2).index_add(0, shape, torch.stack([error * weight, weight], 1))
    relative = error - 0.77 * (sums[:, 0] / sums[:, 1])[shape]
    hopeful = (-relative - 0.03).clamp(0, 0.3)
    return (weight * ((relative**2 + 0.02**2).sqrt() + 2 * hopeful)).sum() / weight.sum()


def train(times: Times, tilings: int, passes: int, seed: int) -> Network:
    torch.manual_seed(seed)
    network = Network(times.features, tilings)
    weight = 0.2 + torch.exp((times.least(times.log_time) - times.log_time) / 0.2)
    shapes = torch.arange(len(times.shape)).split(times.shape.unique(return_counts=True)[1].tolist())
    steps = passes * len(shapes) // SHAPES_PER_STEP
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        rows = torch.cat([shapes[i] for i in torch.randint(len(shapes), (SHAPES_PER_STEP,)).tolist()])
        batch = times[rows]
        loss = loss_of(network(batch) - batch.log_time, weight[rows], batch.shape)
        optimizer.zero_grad()
        (loss + 2e-5 * network.traits.square().sum()).backward()
        optimizer.step()
        rates.step()
    network.requires_grad_(False)
    # The loss leaves all estimates a little high.
    network.shared.bias -= (network(times) - times.log_time).median() / SHARED_SCALE
    return network


def mean_estimate(networks: list[Network], times: Times) -> Tensor:
    return torch.stack([network(times) for network in networks]).mean(0)


def report(networks: list[Network], times: Times) -> str:
    estimate = mean_estimate(networks, times)
    ratios = (times.log_time - times.least(times.log_time))[estimate == times.least(estimate)].exp()
    return (
        f"{len(ratios)} shapes: the pick takes {ratios.log().mean().exp():.4f} times the best timed, "
        f"{ratios.max():.3f} at worst, and over 1.10 on {(ratios > 1.1).sum()}"
    )


def useful_tilings(networks: list[Network], times: Times, least_gain: float) -> list[int]:
    """Adds tilings while one saves enough. The mean of time and estimate keeps a lucky time from counting."""
    log_time = (mean_estimate(networks, times) + times.log_time) / 2
    tilings, tiling = times.tiling.unique(return_inverse=True)
    shapes, shape = times.shape.unique(return_inverse=True)
    left = torch.full((len(shapes),), 0.15**2)
    costs = left.repeat(len(tilings))
    costs.scatter_reduce_(0, tiling * len(shapes) + shape, (log_time - times.least(log_time)) ** 2, "amin")
    costs = costs.view(len(tilings), -1)
    kept = []
    while (best := (left - costs).clamp(min=0).sum(1).max(0)).values > least_gain**2:
        kept.append(int(tilings[best.indices]))
        left = left.minimum(costs[best.indices])
    return sorted(kept) if least_gain > 0 else tilings.tolist()


def braced(numbers: Tensor | numpy.ndarray, digits: int = 4) -> str:
    return "{" + ", ".join(f"{number:.{digits}g}" for number in numbers.tolist()) + "}"


def layer_text(weight: Tensor, bias: Tensor) -> str:
    return "{{" + ",\n".join(braced(row) for row in [*weight.T, bias]) + "}}"


def network_text(network: Network) -> str:
    # The first layer takes over the scaling of its inputs.
    weight = network.first.weight / torch.cat([network.spread, torch.ones(TRAITS)])
    first = weight, network.first.bias - weight[:, :-TRAITS] @ network.mean
    layers = first, (network.second.weight, network.second.bias), network.third()
    return "{" + ",\n".join(layer_text(*each) for each in layers) + "}"


def source_text(networks: list[Network], times: Times, tilings: numpy.ndarray, kept: list[list[int]]) -> str:
    shapes = len(times.shape.unique())
    text = f"// Written by benchmarks/fit_gemm.py from {len(times.shape)} times on {shapes} shapes. Do not edit.\n"
    text += '#include "gemm_fit_sm_90a.h"\n\nnamespace swell::kernels {\nnamespace {\n\n// clang-format off\n'
    names = ["k" + kind.title().replace("_", "") for kind in KINDS]
    traits = torch.cat([network.traits for network in networks], 1)
    for name, indices in zip(names, kept, strict=True):
        text += f"constexpr auto {name} = std::to_array<Tiling>({{\n"
        for i in indices:
            lists = [*map(braced, numpy.split(tilings[i][1:], [3, 6])), braced(traits[i], 3)]
            text += "{" + ", ".join(lists) + "},\n"
        text += "});\n\n"
    ranges = [braced(each) for each in times.features.aminmax(dim=0)]
    return (
        f"{text}constexpr Correction kCorrection = {{\n"
        + ",\n".join([*ranges, "{{" + ",\n".join(map(network_text, networks)) + "}}"])
        + "};\n// clang-format on\n\n}  // namespace\n\n"
        + "std::span<const Tiling> fitted_tilings(Products products) {\n"
        + f"constexpr std::array<std::span<const Tiling>, kProductKinds> kAll = {{{', '.join(names)}}};\n"
        + "return kAll.at(static_cast<std::size_t>(products));\n}\n\n"
        + "const Correction& fitted_correction() { return kCorrection; }\n\n}  // namespace swell::kernels\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path, nargs="+", help="what `sweep run` printed, plain or as .xz")
    parser.add_argument("--sweep", default="build/bin/sweep", help="the program")
    parser.add_argument(
        "--out", type=Path, help="the source to write; without it, a fifth is held out and judged"
    )
    parser.add_argument("--passes", type=int, default=250, help="of each network over the times")
    parser.add_argument("--least-gain", type=float, default=0.01, help="that keeps a tiling; 0 keeps all")
    options = parser.parse_args()
    times, tilings, layer = read_times(options.sweep, options.times)
    seen = times if options.out else times[layer % 5 != 0]
    networks = [train(seen, len(tilings), options.passes, seed) for seed in range(NETWORKS)]
    if not options.out:
        print(report(networks, times[layer % 5 == 0]))
        return
    kind = torch.tensor(tilings[:, 0])[times.tiling]
    kept = [useful_tilings(networks, times[kind == i], options.least_gain) for i in range(len(KINDS))]
    options.out.write_text(source_text(networks, times, tilings, kept))
    print(f"kept {sum(map(len, kept))} of {len(tilings)} tilings; on its own {report(networks, times)}")


if __name__ == "__main__":
    main()
