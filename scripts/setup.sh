# shellcheck shell=bash
# Set-up steps for the scripts beside this one, which source it. Each step does nothing if it is
# already done.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(g++ cmake ninja-build ccache pkg-config libhwy-dev libhwloc-dev libcli11-dev libfmt-dev
  nlohmann-json3-dev libcurl4-openssl-dev libssl-dev ca-certificates zlib1g-dev libsimdjson-dev
  libsqlite3-dev libtomlplusplus-dev opencl-c-headers libgtest-dev libgmock-dev)
# shellcheck disable=SC2034
test_packages=(time locales pocl-opencl-icd ocl-icd-libopencl1)

# install_packages NAME...: those of these Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Going on, with your own equivalents of: $*" >&2
    return
  fi
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# install_python NAME: the packages of requirements/NAME.txt, into .venv.
install_python() {
  local wanted=requirements/$1.txt installed=.venv/installed-$1.txt
  cmp -s "$wanted" "$installed" && return
  install_packages python3-venv
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  echo "Installing $wanted into .venv" >&2
  .venv/bin/pip install --quiet --disable-pip-version-check --requirement "$wanted" >&2
  cp "$wanted" "$installed"
}

# conda-forge's llama.cpp, into .venv/llama.cpp. The tests of `rooftree run` need it.
install_llama_cpp() {
  [[ -x .venv/llama.cpp/bin/llama-server ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "There is no micromamba here, so the tests that run llama.cpp will be skipped." >&2
    return
  fi
  echo "Installing llama.cpp into .venv/llama.cpp" >&2
  micromamba create --yes --quiet --prefix "$PWD/.venv/llama.cpp" --channel conda-forge \
    'llama.cpp=9222=cpu*' >&2
}

# NVIDIA's compiler, from its wheels, unless one is installed.
install_cuda() {
  command -v nvcc >/dev/null || [[ -x /usr/local/cuda/bin/nvcc ]] || install_python cuda
}

# bundled_libraries PROGRAM: the paths of its shared libraries, but for those that every Linux
# system has, by the manylinux standard.
bundled_libraries() {
  ldd "$1" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s|z)\.so/ {print $3}'
}

# configure PRESET. ROOFTREE_WERROR=ON in the environment makes warnings errors from then on. Once
# the tests' packages are installed, the release preset also builds the Python package.
configure() {
  install_packages "${build_packages[@]}"
  local python=()
  if [[ $1 == release && -e .venv/installed-test.txt ]]; then
    install_python test
    install_packages python3-dev
    python=(-DROOFTREE_PYTHON=ON "-DPython_EXECUTABLE=$PWD/.venv/bin/python")
  fi
  cmake --preset "$1" --log-level=WARNING "${python[@]}" ${ROOFTREE_WERROR:+"-DROOFTREE_WERROR=$ROOFTREE_WERROR"} >&2
}

# build PRESET [TARGET...]. It goes on after an error, to report every one.
build() {
  configure "$1"
  cmake --build --preset "$1" --target "${2:-all}" "${@:3}" -- -k 0 >&2
}
