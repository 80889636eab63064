# shellcheck shell=bash
# Installs what ./dev lacks. It probes for tools and files, not packages, which may come from elsewhere.

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

install_packages() {
  (($# > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "dev: install these, or what your distribution calls them: $*" >&2
    return 1
  fi
  echo "dev: installing $*" >&2
  as_root apt-get update -qq >&2 || true # one unreachable source must not stop the rest
  local packages=() package
  for package; do
    # Debian 12's default Boost is too old for Boost.JSON.
    if [[ $package == libboost-json-dev && -z $(apt-cache pkgnames "$package") ]]; then package=libboost-json1.81-dev; fi
    packages+=("$package")
  done
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" </dev/null >/dev/null
}

# A path, a program, a header or a static library.
present() {
  case $1 in
    /*) [[ -e $1 ]] ;;
    *.h | *.hpp) [[ -e /usr/include/$1 || -e /usr/local/include/$1 ]] ;;
    *.a) compgen -G "/usr/lib/*/$1" >/dev/null || [[ -e /usr/lib64/$1 || -e /usr/local/lib/$1 ]] ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# need THING[:PACKAGE]...
need() {
  local missing=() item
  for item; do
    present "${item%%:*}" || missing+=("${item#*:}")
  done
  install_packages "${missing[@]}"
}

need_build_tools() {
  need g++ cmake ninja:ninja-build ccache mold \
    CLI/CLI.hpp:libcli11-dev fmt/format.h:libfmt-dev toml++/toml.h:libtomlplusplus-dev \
    libboost_json.a:libboost-json-dev libpcre2-8.a:libpcre2-dev libpugixml.a:libpugixml-dev \
    libarchive.a:libarchive-dev libz.a:zlib1g-dev libbz2.a:libbz2-dev liblzma.a:liblzma-dev \
    libzstd.a:libzstd-dev libnettle.a:nettle-dev libhs.a:libvectorscan-dev libsqlite3.a:libsqlite3-dev \
    libssl.a:libssl-dev protozero/pbf_writer.hpp:libprotozero-dev gtest/gtest.h:libgtest-dev gmock/gmock.h:libgmock-dev
}

# NVIDIA's header and Python binding, which no distribution's main archive has.
need_conda_tools() {
  local prefix=${build:?}/conda
  [[ ! -x $prefix/bin/python ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "dev: this needs micromamba, to install cuda-nvml-dev and nvidia-ml-py from conda-forge" >&2
    return 1
  fi
  echo "dev: installing cuda-nvml-dev and nvidia-ml-py in $prefix" >&2
  micromamba create -y -q -p "$prefix" -c conda-forge 'cuda-nvml-dev>=13.2' nvidia-ml-py python >&2
}
