"""gemm against cuBLAS, Humming and Triton on an H100: `python benchmarks/field --out FOLDER`.

It needs PyTorch; Humming (`humming-kernels`) and Matplotlib are used if they are installed.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from field_report import plot, table
from field_shapes import SHAPES


def main() -> int:
    parser = argparse.ArgumentParser(prog="field", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the table, JSON and plots")
    parser.add_argument("--work", action="append", help="only this pair of formats, as the table names it")
    parser.add_argument("--layer", action="append", metavar="NxK", help="only the shapes of this weight")
    parser.add_argument("--tuning", default="none", help="a tuning file for Swell")
    parser.add_argument("--redraw", action="store_true", help="measure nothing; read the folder's JSON")
    options = parser.parse_args()
    path = options.out / "field.json"
    results: dict[str, Any] = {}
    if options.redraw:
        results = json.loads(path.read_text())
    else:
        from field_timing import measure
        from field_works import WORKS

        layers = {f"{n}x{k}": (n, k) for n, k in SHAPES}
        for given, known in ((options.work, WORKS), (options.layer, layers)):
            for unknown in set(given or ()) - set(known):
                parser.error(f"'{unknown}' is not one of {', '.join(known)}")
        options.out.mkdir(parents=True, exist_ok=True)
        chosen = [layers[name] for name in options.layer or layers]
        for results in measure(options.work or list(WORKS), chosen, options.tuning):
            path.write_text(json.dumps(results, indent=1))
    text = table(results)
    (options.out / "field.md").write_text(text)
    print(text)
    plot(results, options.out)
    return 1 if any("swell" in row["failures"] for row in results["rows"]) else 0


sys.exit(main())
