#!/usr/bin/env bash
# The figures of docs/performance.md on an H100. Usage: scripts/bench.sh [BUILD FOLDER]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
build=${1:-$root/build}

split=("$build/bin/swell" bench gemm --device cuda --shape "M=16,N=1024,K=16384" --set b=mxfp4 --set dynamic=M)
"${split[@]}"
"${split[@]}" --set split_k=1
"$build/bin/gated"
python3 "$root/benchmarks/untuned.py" --swell "$build/bin/swell" --dynamic --count 42 --seed 102
python3 "$root/benchmarks/untuned.py" --swell "$build/bin/swell" --count 21 --seed 103
PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH} python3 "$root/benchmarks/field" --out "$build/field"
