# Steps that the scripts share. Each does only what is missing, and talks on stderr.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

library_packages=(libsystemc-dev libboost-dev libfmt-dev libspdlog-dev nlohmann-json3-dev
  libcli11-dev libprotozero-dev libxbyak-dev libzip-dev)
build_packages=(g++ cmake ninja-build ccache pkg-config "${library_packages[@]}" catch2 libmpfr-dev)
python_packages=(python3-venv python3-dev)
test_packages=(chromium fonts-dejavu-core locales make)
wheel_packages=(git patchelf)
lint_packages=(clang-format-22 clang-tidy-22)
sanitizer_packages=(clang-22 libclang-rt-22-dev llvm-22)

say() { echo "ipusim: $*" >&2; }

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian, so it is up to you to install the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "there is no sudo. As root, run: apt-get install ${missing[*]}"
      exit 2
    fi
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# build [TARGET...]: everything, if none is named.
build() {
  install_packages "${build_packages[@]}"
  [[ -f $root/build/build.ninja ]] || cmake -S "$root" --preset default >&2
  ninja -C "$root/build" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" >&2
}

# extra_libraries FILE: the paths of the shared libraries that it loads, but for those that a wheel
# may expect on every Linux.
extra_libraries() {
  ldd "$1" | awk '$2 == "=>" && $1 !~ /^lib(c|m|z|gcc_s|stdc\+\+)\.so/ { print $3 }'
}

# Has pip compile as build/ does, from a folder as deep, so that ccache serves both.
share_cache_with_pip() {
  export SKBUILD_BUILD_DIR=build-wheel CXX=${CXX:-c++}
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
}

# build_sanitized asan|tsan [TARGET...]: into build-asan/ or build-tsan/.
build_sanitized() {
  local preset=$1
  shift
  install_packages "${build_packages[@]}" "${sanitizer_packages[@]}"
  [[ -f $root/build-$preset/build.ninja ]] || cmake -S "$root" --preset "$preset" >&2
  ninja -C "$root/build-$preset" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" >&2
}

# install_python_group GROUP [FOLDER]: one of pyproject.toml's dependency groups, into .venv or
# another environment.
install_python_group() {
  local venv=$root/${2:-.venv}
  install_packages "${python_packages[@]}"
  if [[ ! -x $venv/bin/pip ]]; then
    say "making ${2:-.venv}"
    python3 -m venv "$venv" >&2
  fi
  # Debian 12's pip is too old to read a group itself.
  local requirements
  requirements=$("$venv/bin/python" -c '
import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["dependency-groups"][sys.argv[1]], sep="\n")
' "$1" <"$root/pyproject.toml")
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement /dev/stdin <<<"$requirements" >&2
}

# Lets .venv import this checkout's packages from anywhere, and gives it the command.
link_packages() {
  if [[ -L $root/.venv ]]; then
    say ".venv is a link, so it is left as it is; outside pytest, set PYTHONPATH=$root/python"
    return
  fi
  local site
  site=$("$root/.venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$root/python" >"$site/ipusim-checkout.pth"
  ln -sfn ../../build/ipusim "$root/.venv/bin/ipusim"
}

# set_up [TARGET...]: the packages and .venv, then the build.
set_up() {
  install_packages "${build_packages[@]}" "${python_packages[@]}" "${test_packages[@]}"
  install_python_group test
  build "$@"
  link_packages
}
