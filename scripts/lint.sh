#!/usr/bin/env bash
# Checks the named files, or all code: clang-format and clang-tidy for C++, ruff and mypy for Python.
# With --format it rewrites their layout instead.
# Usage: scripts/lint.sh [--format] [FILE]...
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
mode=check
if [[ ${1:-} == --format ]]; then mode=format && shift; fi
files=()
for file in "$@"; do files+=("$(realpath -e --relative-to="$root" "$file")"); done

cd "$root"
build_dir=${BUILD_DIR:-build}
scripts/install-deps.sh build amd lint
if (($# == 0)); then
  if [[ -e .git ]]; then
    listing=$(git ls-files --cached --others --exclude-standard)
  else
    listing=$(find . \( -path './build*' -o -name '.?*' \) -prune -o -type f -printf '%P\n')
  fi
  mapfile -t files <<<"$listing"
fi

cpp=() sources=() python=() typed_python=()
for file in "${files[@]}"; do
  [[ -e $file ]] || continue
  case $file in
    *.cpp) cpp+=("$file") sources+=("$file") ;;
    *.h) cpp+=("$file") ;; # clang-tidy sees a header through the files that include it.
    tests/*.py) python+=("$file") ;;
    *.py | *.pyi) python+=("$file") typed_python+=("$file") ;;
  esac
done

venv=$build_dir/lint-venv
if ((${#python[@]} > 0)) && [[ ! -x $venv/bin/mypy ]]; then
  scripts/install-deps.sh python
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check 'ruff==0.14.*' 'mypy==1.18.*'
fi

if [[ $mode == format ]]; then
  if ((${#cpp[@]} > 0)); then clang-format-22 -i "${cpp[@]}"; fi
  if ((${#python[@]} > 0)); then "$venv/bin/ruff" format --no-cache "${python[@]}"; fi
  exit 0
fi

failed=()
if ((${#cpp[@]} > 0)); then
  echo "clang-format-22: ${#cpp[@]} files"
  clang-format-22 --dry-run --Werror "${cpp[@]}" || failed+=(clang-format)
fi
if ((${#sources[@]} > 0)); then
  echo "clang-tidy-22: ${#sources[@]} files"
  # Compile commands of its own: clang-tidy cannot read GCC's precompiled headers, and without them it
  # also finds missing includes.
  options=(-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON)
  if [[ ${sources[*]} == *python/* ]]; then
    scripts/install-deps.sh module
    options+=("-DPython_EXECUTABLE=$(realpath "$build_dir")/venv/bin/python")
  fi
  cmake -S . -B "$build_dir/lint" -G Ninja "${options[@]}" >/dev/null
  printf '%s\0' "${sources[@]}" |
    xargs -0 -n 1 -P "${JOBS:-$(nproc)}" clang-tidy-22 --quiet -p "$build_dir/lint" || failed+=(clang-tidy)
fi
if ((${#python[@]} > 0)); then
  "$venv/bin/ruff" check --no-cache "${python[@]}" || failed+=(ruff)
  "$venv/bin/ruff" format --no-cache --check "${python[@]}" || failed+=("ruff format")
fi
if ((${#typed_python[@]} > 0)); then
  "$venv/bin/mypy" --cache-dir "$build_dir/mypy" --disallow-untyped-defs --ignore-missing-imports \
    "${typed_python[@]}" || failed+=(mypy)
fi

if ((${#failed[@]} > 0)); then
  echo "Lint failed: ${failed[*]}. 'make format' mends layout." >&2
  exit 1
fi
echo "Lint passed."
