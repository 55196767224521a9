#!/usr/bin/env bash
# Builds with Clang and a sanitizer, in a folder of its own, and runs the C++ tests, the Python ones, or both.
# `address` includes the checks for undefined behaviour and leaks.
# Usage: scripts/sanitize.sh address|thread [cpp [CTEST'S OPTIONS] | python [PYTEST'S OPTIONS]]
set -euo pipefail
cd "$(dirname "$0")/.."
usage() { sed -n 's/^# Usage/Usage/p' scripts/sanitize.sh >&2 && exit 2; }
case ${1:-} in
  address) sanitizers=address,undefined runtime=asan ;;
  thread) sanitizers=thread runtime=tsan ;;
  *) usage ;;
esac
part=${2:-both}
[[ $part =~ ^(both|cpp|python)$ ]] || usage
base=$(realpath -m "${BUILD_DIR:-build}")
build=$base/$1 jobs=${JOBS:-$(nproc)}
scripts/install-deps.sh build amd fuzz module triton
mkdir -p "$build"
ln -sfn ../venv "$build/venv"

cmake -S . -B "$build" -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DSWELL_SANITIZE=$sanitizers
cmake --build "$build" -j "$jobs"
# Some tests ask for more memory than there is, and expect an error.
export ASAN_OPTIONS=allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1
# What LLVM was working on when it met a fatal error cannot be freed.
echo leak:libswell_llvm.so >"$build/leaks"
export LSAN_OPTIONS=suppressions=$build/leaks UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
if [[ $part != python ]]; then
  ctest --test-dir "$build" -j "$jobs" --output-on-failure --no-tests=error --timeout 3000 "${@:3}"
fi
if [[ $part != cpp ]]; then
  scripts/install-deps.sh torch
  # Python does not free all that it holds, and PyTorch orders its threads in ways that a sanitizer cannot see.
  ASAN_OPTIONS+=:detect_leaks=0 TSAN_OPTIONS+=:ignore_noninstrumented_modules=1
  # Tests that build programs of their own, or that measure memory, mean nothing here.
  LD_PRELOAD=$(clang++-22 -print-file-name="libclang_rt.$runtime-$(uname -m).so") PYTHONPATH=$build/python \
    "$base/test-env/bin/python" -m pytest -q -n "$jobs" --dist loadfile --capture sys \
    --ignore tests/python/test_packages.py -k 'not memory_stays_near' "${@:3}"
fi
