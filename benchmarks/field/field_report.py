"""The results as tables and as plots."""

import importlib.util
import io
import statistics
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]

RANGES = {"up to 64": range(65), "65 to 1023": range(65, 1024), "from 1024": range(1024, 1 << 31)}
HEADLINE = {"work": "bf16 x mxfp4", "n": 8192, "k": 8192}
LABELS = {"swell": "Swell", "humming": "Humming", "cublas bf16": "cuBLAS, bf16 weights"}
# NVIDIA's figures for dense products on the H100 SXM.
PEAK_TERAFLOPS = {"bf16": 989, "FP8": 1979}


def _shape(row: Row) -> str:
    return f"{row['m']} × {row['n']} × {row['k']}"


def _speeds(rows: list[Row], peer: str) -> list[tuple[float, str]]:
    both = [row for row in rows if {"swell", peer} <= row["microseconds"].keys()]
    return [(row["microseconds"][peer] / row["microseconds"]["swell"], _shape(row)) for row in both]


def _failures(row: Row) -> str:
    return "; ".join(f"{name}: {why}" for name, why in row["failures"].items())


def _layer_lines(results: dict[str, Any]) -> list[str]:
    lines = [
        "",
        "| Kernel | Microseconds | TFLOP/s | Of the bandwidth | Times as fast as (microseconds) | Did not run |",
        "|---|---|---|---|---|---|",
    ]
    for row in results["layers"]:
        peers = dict(row["microseconds"])
        cells = [""] * 4
        if ours := peers.pop("swell", None):
            cells = [
                f"{ours:.1f}",
                f"{row['operations'] / ours / 1e6:.0f}" if row["operations"] else "",
                f"{row['bytes'] / ours * 1e6 / results['bytes_per_second']:.0%}",
                ", ".join(f"{name} {time / ours:.2f} ({time:.1f})" for name, time in peers.items()),
            ]
        lines.append("| " + " | ".join([row["name"], *cells, _failures(row)]) + " |")
    return lines


def _gemm_lines(results: dict[str, Any]) -> list[str]:
    """A summary, and then every row."""
    lines = [
        "",
        "| Work | M | Peer | Shapes | Times as fast | Shapes lost | Worst |",
        "|---|---|---|---|---|---|---|",
    ]
    for work in dict.fromkeys(row["work"] for row in results["rows"]):
        for name, sizes in RANGES.items():
            rows = [row for row in results["rows"] if row["work"] == work and row["m"] in sizes]
            for peer in sorted({peer for row in rows for peer in row["microseconds"]} - {"swell"}):
                if speeds := _speeds(rows, peer):
                    mean, worst = statistics.geometric_mean(speed for speed, _ in speeds), min(speeds)
                    lost = sum(speed < 1 for speed, _ in speeds)
                    cells = (
                        work,
                        name,
                        peer,
                        len(speeds),
                        f"{mean:.2f}",
                        lost,
                        "{:.2f} at {}".format(*worst),
                    )
                    lines.append("| " + " | ".join(map(str, cells)) + " |")
    lines += ["", "| Work | M × N × K | Microseconds | Did not run |", "|---|---|---|---|"]
    for row in sorted(results["rows"], key=lambda row: str(row["work"])):
        times = ", ".join(f"{name} {time:.1f}" for name, time in row["microseconds"].items())
        lines.append(f"| {row['work']} | {_shape(row)} | {times} | {_failures(row)} |")
    return lines


def table(results: dict[str, Any]) -> str:
    lines = [f"{results['gpu']}, PyTorch {results['torch']}, {results['bytes_per_second'] / 1e12:.2f} TB/s"]
    lines += _layer_lines(results) if results["layers"] else []
    lines += _gemm_lines(results) if results["rows"] else []
    return "\n".join(lines) + "\n"


def _plot_batches(axes: Any, results: dict[str, Any]) -> None:
    rows = sorted(
        (row for row in results["rows"] if HEADLINE.items() <= row.items()), key=lambda row: row["m"]
    )
    for name, label in LABELS.items():
        points = {row["m"]: row["microseconds"][name] for row in rows if name in row["microseconds"]}
        axes.loglog(list(points), list(points.values()), marker="o", label=label)
    axes.set(xlabel="Batch size M", ylabel="Microseconds (lower is better)")
    axes.set_title(f"bf16 × MXFP4, N = {HEADLINE['n']}, K = {HEADLINE['k']}, {results['gpu']}")


def _plot_roofline(axes: Any, results: dict[str, Any]) -> None:
    for work in dict.fromkeys(row["work"] for row in results["rows"]):
        rows = [row for row in results["rows"] if row["work"] == work and "swell" in row["microseconds"]]
        flops = [(2 * row["m"] * row["n"] * row["k"], row) for row in rows]
        speeds = [count / row["microseconds"]["swell"] / 1e6 for count, row in flops]
        axes.loglog([count / row["bytes"] for count, row in flops], speeds, ".", label=work)
    rate = results["bytes_per_second"] / 1e12
    for (name, peak), style in zip(PEAK_TERAFLOPS.items(), ("k-", "k--"), strict=True):
        axes.loglog([1, peak / rate, 1e4], [rate, peak, peak], style, linewidth=1, label=f"{name} roof")
    axes.set(xlabel="Operations per byte", ylabel="TFLOP/s", title=f"Swell on an {results['gpu']}")


def write_whole(path: Path, content: bytes) -> None:
    """A full disk or an interrupt leaves the older file."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def plot(results: dict[str, Any], folder: Path) -> None:
    """Writes batches.png and roofline.png."""
    if importlib.util.find_spec("matplotlib") is None:
        print("field: no plots; install Matplotlib, and run this with --redraw", file=sys.stderr)
        return
    figures = importlib.import_module("matplotlib.figure")
    for name, draw in (("batches", _plot_batches), ("roofline", _plot_roofline)):
        figure = figures.Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        draw(axes, results)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=110)
        write_whole(folder / f"{name}.png", image.getvalue())
