#!/usr/bin/env bash
# The figures of docs/performance.md that need an H100. Usage: scripts/bench.sh [FOLDER OF THE PROGRAMS]
set -euo pipefail
bin=${1:-$(dirname "$0")/../build/bin}

bench() {
  IFS=x read -r m n k <<<"$2"
  echo "b=$1"
  "$bin/swell" bench gemm --device cuda --shape "M=$m,N=$n,K=$k" --set a=bf16 --set "b=$1" --set dynamic=M
}

for shape in 1x8192x8192 16x8192x8192 16x28672x8192 64x8192x8192 256x8192x8192 \
  4096x4096x4096 5120x5120x8320 8192x8192x8192 9728x8192x8320; do
  bench mxfp4 "$shape"
done
bench bf16 4096x4096x4096
bench bf16 8192x8192x8192

# e4m3 activations, under each of these settings.
for settings in "b=e4m3 scales=tensor accumulate=fast" "b=e4m3 scales=row" "b=e4m3 scales=block128" \
  "b=mxfp4 scales=row accumulate=fast"; do
  echo "$settings"
  options=()
  for setting in a=e4m3 dynamic=M $settings; do options+=(--set "$setting"); done
  for shape in 16x8192x8192 64x8192x8192 256x8192x8192 512x2112x7168 4096x4096x4096 5120x5120x8320 8192x8192x8192; do
    IFS=x read -r m n k <<<"$shape"
    "$bin/swell" bench gemm --device cuda --shape "M=$m,N=$n,K=$k" "${options[@]}"
  done
done
"$bin/gated"
