"""The library's kernels against their peers on an H100: `python benchmarks/field --out FOLDER`.

It needs PyTorch; Humming (`humming-kernels`) and Matplotlib are used if they are installed.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from field_report import plot, table, write_whole
from field_shapes import SHAPES


def measured(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Gives the results so far after each part."""
    from field_layers import all_layers, measure_layers
    from field_timing import measure, start
    from field_works import WORKS

    weights = {f"{n}x{k}": (n, k) for n, k in SHAPES}
    for given, known in ((options.work, WORKS), (options.layer, weights)):
        for unknown in set(given or ()) - set(known):
            parser.error(f"'{unknown}' is not one of {', '.join(known)}")
    layers = all_layers()
    for text in options.only or ():
        if not any(text in name for name in layers):
            parser.error(f"'{text}' is part of none of {'; '.join(layers)}")
    names_gemm, names_layers = options.work or options.layer, options.layers or options.only
    results = start(options.tuning)
    if names_gemm or not names_layers:
        chosen = [weights[name] for name in options.layer or weights]
        for rows in measure(options.work or list(WORKS), chosen, options.tuning):
            results["rows"] += rows
            yield results
    if names_layers or not names_gemm:
        wanted = [name for name in layers if any(text in name for text in options.only or [""])]
        for row in measure_layers({name: layers[name] for name in wanted}):
            results["layers"].append(row)
            yield results


def main() -> int:
    parser = argparse.ArgumentParser(prog="field", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the table, JSON and plots")
    parser.add_argument("--work", action="append", help="only gemm, on this pair of formats")
    parser.add_argument("--layer", action="append", metavar="NxK", help="only gemm, on this weight's shapes")
    parser.add_argument("--layers", action="store_true", help="only the kernels other than gemm")
    parser.add_argument("--only", action="append", metavar="TEXT", help="only those whose names hold TEXT")
    parser.add_argument("--tuning", default="none", help="a tuning file for Swell")
    parser.add_argument("--redraw", action="store_true", help="measure nothing; read the folder's JSON")
    options = parser.parse_args()
    path = options.out / "field.json"
    results: dict[str, Any] = {}
    if options.redraw:
        results = {"layers": []} | json.loads(path.read_text())
    else:
        options.out.mkdir(parents=True, exist_ok=True)
        for results in measured(parser, options):
            write_whole(path, json.dumps(results, indent=1).encode())
    text = table(results)
    write_whole(options.out / "field.md", text.encode())
    print(text)
    if results["rows"]:
        plot(results, options.out)
    return 1 if any("swell" in row["failures"] for row in results["rows"] + results["layers"]) else 0


sys.exit(main())
