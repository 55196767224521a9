#!/usr/bin/env bash
# The figures of docs/performance.md on an H100. Usage: scripts/bench.sh [BUILD FOLDER]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
build=${1:-$root/build}

split=("$build/bin/swell" bench gemm --device cuda --shape "M=16,N=1024,K=16384" --set b=mxfp4 --set dynamic=M)
"${split[@]}"
"${split[@]}" --set split_k=1
"$build/bin/gated"
untuned=(python3 "$root/benchmarks/untuned.py" --swell "$build/bin/swell")
for seed in 202 302 402 502; do "${untuned[@]}" --count 42 --seed $seed; done
for seed in 203 303 403 503; do "${untuned[@]}" --count 21 --seed $seed; done
PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH} python3 "$root/benchmarks/field" --out "$build/field"
