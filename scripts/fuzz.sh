#!/usr/bin/env bash
# Fuzzes each of tests/fuzz's readers with libFuzzer, under the address and undefined-behaviour sanitizers. Only
# their own files are compiled again; the rest comes from `make build`.
# Usage: scripts/fuzz.sh [SECONDS FOR EACH] [READER]...
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(realpath "${BUILD_DIR:-build}")
seconds=${1:-60}
readers=("${@:2}")
if (($# < 2)); then readers=(safetensors code_object launch cache tuning gemm_settings settings); fi
scripts/install-deps.sh fuzz

compiler=(clang++-22 -std=c++20 -O1 -w -gline-tables-only -fno-sanitize-recover=all)
sources=(tests/fuzz/{readers,libfuzzer/entry}.cpp tools/swell/launch_file.cpp kernels/{gemm_,}settings.cpp
  src/formats/{safetensors*,packed_*,parts,pack,views,array,names}.cpp src/backend/llvm/code_object.cpp
  src/runtime/{disk_cache,tuning_file}.cpp src/support/{sizes,spelling}.cpp)
objects=()
mkdir -p "$build/fuzz"
for source in "${sources[@]}"; do
  objects+=("$build/fuzz/${source//\//_}.o")
  "$(command -v ccache || echo env)" "${compiler[@]}" -fsanitize=fuzzer-no-link,address,undefined \
    -Iinclude -Isrc -Itests -Itools/swell -c "$source" -o "${objects[-1]}"
done
"${compiler[@]}" -fsanitize=fuzzer,address,undefined "${objects[@]}" "$build"/libswell{_kernels,}.a -o "$build/bin/fuzzer"

for reader in "${readers[@]}"; do
  mkdir -p "$build/fuzz/$reader/corpus"
  cd "$build/fuzz/$reader"
  if ! SWELL_READER=$reader "$build/bin/fuzzer" -max_total_time="$seconds" -timeout=10 corpus 2>log; then
    tail -n 60 log
    echo "$reader failed; its input is in $PWD" >&2
    exit 1
  fi
  echo "$reader: $(tail -n 1 log)"
done
