#!/usr/bin/env bash
# Builds with Clang and a sanitizer, in a folder of its own, and runs the C++ tests. `address` includes the checks for
# undefined behaviour and leaks.
# Usage: scripts/sanitize.sh address|thread [CTEST'S OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
  address) sanitizers=address,undefined ;;
  thread) sanitizers=thread ;;
  *) echo "Usage: scripts/sanitize.sh address|thread [CTEST'S OPTIONS]" >&2 && exit 2 ;;
esac
build=${BUILD_DIR:-build}/$1
scripts/install-deps.sh build amd fuzz

cmake -S . -B "$build" -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DSWELL_SANITIZE=$sanitizers
cmake --build "$build" -j "${JOBS:-$(nproc)}"
# Some tests ask for more memory than there is, and expect an error.
export ASAN_OPTIONS=allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1
# What LLVM was working on when it met a fatal error cannot be freed.
echo leak:libswell_llvm.so >"$build/leaks"
LSAN_OPTIONS=suppressions=$(realpath "$build/leaks")
export LSAN_OPTIONS UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
ctest --test-dir "$build" -j "${JOBS:-$(nproc)}" --output-on-failure --no-tests=error "${@:2}"
