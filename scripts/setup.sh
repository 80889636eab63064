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
  need g++ cmake ninja:ninja-build ccache mold node:nodejs npm \
    CLI/CLI.hpp:libcli11-dev fmt/format.h:libfmt-dev toml++/toml.h:libtomlplusplus-dev \
    libboost_json.a:libboost-json-dev libpcre2-8.a:libpcre2-dev libpugixml.a:libpugixml-dev \
    libarchive.a:libarchive-dev libz.a:zlib1g-dev libbz2.a:libbz2-dev liblzma.a:liblzma-dev \
    libzstd.a:libzstd-dev libnettle.a:nettle-dev libhs.a:libvectorscan-dev libsqlite3.a:libsqlite3-dev \
    libssl.a:libssl-dev protozero/pbf_writer.hpp:libprotozero-dev gtest/gtest.h:libgtest-dev gmock/gmock.h:libgmock-dev
}

# need_from_conda FOLDER PACKAGE...
need_from_conda() {
  local prefix=${build:?}/$1 packages=("${@:2}") package lacking=no
  for package in "${packages[@]}"; do
    compgen -G "$prefix/conda-meta/${package%%[>=]*}-[0-9]*.json" >/dev/null || lacking=yes
  done
  [[ $lacking == yes ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "dev: this needs micromamba, to install ${packages[*]} from conda-forge" >&2
    return 1
  fi
  echo "dev: installing ${packages[*]} in $prefix" >&2
  # An install would keep the Python that is there, which the new packages may not support.
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "${packages[@]}" >&2
}

# NVIDIA's header and Python binding, which no distribution's main archive has, and the tests' Python libraries.
need_conda_tools() {
  need_from_conda conda 'cuda-nvml-dev>=13.2' nvidia-ml-py python openapi-spec-validator jsonschema opentelemetry-proto
}

need_clang() { need clang++-19:clang-19 /usr/lib/llvm-19/lib/clang/19/lib/linux:libclang-rt-19-dev; }

# Before version 22, clang-tidy also searches the system's headers, and takes over twice as long.
need_lint_tools() {
  need clang-format-19 shellcheck mypy
  need_from_conda tidy clang-tools=22 clang-22
}

# without_daemons COMMAND...: packages that it installs start nothing. A machine's own policy for that is left alone.
without_daemons() (
  policy=/usr/sbin/policy-rc.d
  if present apt-get && ! present "$policy"; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod 755 "$policy"
  fi
  "$@"
)

# Prometheus, Alertmanager and ClickHouse, for tests that start their own.
need_services() {
  local daemons=() daemon
  for daemon in prometheus prometheus-alertmanager /usr/sbin/clickhouse-server; do
    present "$daemon" || daemons+=("${daemon##*/}")
  done
  if ((${#daemons[@]} > 0)); then
    without_daemons install_packages "${daemons[@]}"
    if present systemctl; then as_root systemctl disable --quiet "${daemons[@]}" >&2 || true; fi
  fi
  need promtool # a package of its own in newer releases
  need_chdb
}

# A current ClickHouse engine, since Debian's is from 2018.
need_chdb() {
  local wanted=${top:?}/tests/services/chdb/package.json prefix=${build:?}/chdb
  if cmp -s "$wanted" "$prefix/installed.json"; then return 0; fi
  need node:nodejs
  need npm
  echo "dev: installing chdb in $prefix" >&2
  mkdir -p "$prefix"
  cp "$wanted" "$prefix"
  npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp "$wanted" "$prefix/installed.json"
}
