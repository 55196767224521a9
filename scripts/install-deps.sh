#!/usr/bin/env bash
# Installs the Debian packages that are missing for the named groups. Elsewhere it says what is needed.
# Usage: scripts/install-deps.sh [build] [amd] [demo] [lint] [python] [triton]
# The last also puts Triton, whose kernels test the AMD emulator, into the venv under BUILD_DIR.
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
    demo) echo curl:curl ca-certificates:update-ca-certificates ;;
    lint) echo git:git clang-format-22:clang-format-22 clang-tidy-22:clang-tidy-22 ;;
    python | triton) echo python3-venv:ensurepip.py ;;
    *) echo "unknown group '$1'; the groups are build, amd, demo, lint, python and triton" >&2 && return 2 ;;
  esac
}

is_debian() { grep -qsx 'ID=debian' /etc/os-release; }

is_present() {
  case $1 in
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

install_triton() {
  local venv=${BUILD_DIR:-build}/venv
  if compgen -G "$venv/lib/python*/site-packages/triton-3.6.*" >/dev/null; then return 0; fi
  echo "Installing Triton into $venv"
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check 'triton==3.6.*'
}

install_packages "${@:-build}"
if [[ " $* " == *" triton "* ]]; then install_triton; fi
