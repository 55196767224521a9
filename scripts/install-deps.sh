#!/usr/bin/env bash
# Installs the Debian packages that are missing for the named groups. Elsewhere it says what is needed.
# Usage: scripts/install-deps.sh [build] [amd] [demo] [fuzz] [lint] [python] [module] [triton] [torch]
# The last three fill Python environments under BUILD_DIR. venv/ gets what the Python module needs, and Triton,
# whose kernels test the AMD emulator. test-env/ gets PyTorch and all else that the Python tests use.
set -euo pipefail

# Each need is PACKAGE:PROOF, where the proof is a command, a header or a file that the package brings.
needs_of() {
  case $1 in
    build)
      echo "g++:${CXX:-c++}" cmake:cmake ninja-build:ninja libfmt-dev:fmt/format.h libcli11-dev:CLI/CLI.hpp \
        nlohmann-json3-dev:nlohmann/json.hpp libeigen3-dev:eigen3/Eigen/src/Core/Matrix.h \
        libxxhash-dev:xxhash.h libgtest-dev:gtest/gtest.h libgmock-dev:gmock/gmock.h librapidcheck-dev:rapidcheck.h
      # These only make the build faster, so other systems need not have them.
      if is_debian; then echo ccache:ccache mold:mold; fi
      ;;
    # Without these, all but AMD's chips works, so other systems need not have them.
    amd)
      if is_debian; then
        echo llvm-22-dev:llvm-22/llvm/IR/Module.h liblld-22-dev:/usr/lib/llvm-22/lib/liblldELF.a \
          libpolly-22-dev:/usr/lib/llvm-22/lib/libPolly.a llvm-22:llvm-config-22 zlib1g-dev:zlib.h libzstd-dev:zstd.h
      fi
      ;;
    fuzz) echo clang-22:clang++-22 libclang-rt-22-dev:/usr/lib/llvm-22/lib/clang/22/lib/linux/libclang_rt.fuzzer-"$(uname -m)".a ;;
    demo) echo curl:curl ca-certificates:update-ca-certificates ;;
    lint) echo git:git clang-format-22:clang-format-22 clang-tidy-22:clang-tidy-22 ;;
    python | triton | torch) echo python3-venv:ensurepip.py ;;
    module) echo python3-venv:ensurepip.py python3-dev:Python.h ;;
    *) echo "unknown group '$1'; the groups are build, amd, demo, fuzz, lint, python, module, triton and torch" >&2 && return 2 ;;
  esac
}

is_debian() { grep -qsx 'ID=debian' /etc/os-release; }

is_present() {
  case $1 in
    Python.h) [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/$1 ]] ;;
    *.h | *.hpp)
      local prefixes prefix
      IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:/usr/local:/usr"
      for prefix in "${prefixes[@]}"; do
        if [[ -e $prefix/include/$1 ]]; then return 0; fi
      done
      return 1
      ;;
    /*) [[ -e $1 ]] ;;
    *.py) python3 -c "import ${1%.py}" 2>/dev/null ;;
    *) PATH=$PATH:/usr/sbin command -v "$1" >/dev/null ;;
  esac
}

install_packages() {
  missing=()
  for group in "$@"; do
    needs=$(needs_of "$group")
    for need in $needs; do
      is_present "${need#*:}" || missing+=("${need%%:*}")
    done
  done
  if ((${#missing[@]} == 0)); then return 0; fi

  if ! is_debian; then
    echo "Swell needs these, by their Debian names: ${missing[*]}" >&2
    echo "Install them with your package manager. CMAKE_PREFIX_PATH finds libraries outside /usr." >&2
    exit 1
  fi

  as_root=()
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Swell needs more packages. Run as root: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  apt_get=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt_get[@]}" update || echo "Some package lists could not be updated; trying with those at hand." >&2
  "${apt_get[@]}" install --no-install-recommends "${missing[@]}"
}

# Installs packages into an environment, unless the same ones were installed there under this label.
pip_install() {
  local environment=$1 stamp=$1/.$2
  shift 2
  if [[ -e $stamp && $(<"$stamp") == "$*" ]]; then return 0; fi
  echo "Installing $* into $environment"
  if [[ ! -e $environment/bin/pip ]]; then python3 -m venv "$environment"; fi
  PIP_ROOT_USER_ACTION=ignore "$environment/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"
  echo "$*" >"$stamp"
}

# conda-forge's PyTorch for the CPU takes 1 GB. PyPI has only the one for CUDA, which takes several times that,
# but is the right one beside a GPU.
install_torch() {
  local environment=$1 version
  version=$(python3 -c 'import sys; print(f"{sys.version_info[0]}.{sys.version_info[1]}")')
  if [[ ! -e $environment/bin/pip ]] && command -v micromamba >/dev/null && ! command -v nvidia-smi >/dev/null; then
    echo "Installing PyTorch into $environment"
    micromamba create --yes --quiet --prefix "$(realpath -m "$environment")" --channel conda-forge \
      "python=$version" pip 'pytorch>=2.11=cpu_generic*' || rm -rf "$environment"
  fi
  pip_install "$environment" torch 'torch>=2.11' 'transformers==5.*' 'torchao==0.18.*' 'compressed-tensors==0.21.*' \
    'gguf==0.19.*' 'triton>=3.6' ml_dtypes pytest pytest-xdist
}

build_dir=${BUILD_DIR:-build}
install_packages "${@:-build}"
for group in "$@"; do
  case $group in
    module) pip_install "$build_dir/venv" module 'nanobind==3.1.*' numpy ml_dtypes ;;
    triton) pip_install "$build_dir/venv" triton 'triton==3.6.*' ;;
    torch) install_torch "$build_dir/test-env" ;;
  esac
done
