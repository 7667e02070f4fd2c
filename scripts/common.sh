# shellcheck shell=bash
# What the scripts share. Sourcing it enters the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. Hone needs its equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# All that tune-runner and the runtime need.
install_runner_packages() {
  # Hone needs Boost 1.81, which is newer than Debian 12's default.
  local boost=libboost-dev
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then boost=libboost1.81-dev; fi
  install_packages g++ cmake ninja-build nlohmann-json3-dev "$boost" libfmt-dev libssl-dev \
    libdlpack-dev libxxhash-dev opencl-c-headers
}

install_build_packages() {
  install_runner_packages
  install_packages llvm-19-dev liblld-19-dev lld-19 zlib1g-dev libzstd-dev libxgboost-dev \
    libeigen3-dev libonnx-dev libprotobuf-dev protobuf-compiler libcli11-dev libgtest-dev \
    libgmock-dev
}

# build PRESET [TARGET...]: configures, then builds the targets, or everything.
build() {
  local preset=$1
  shift
  if [[ $preset == runner ]]; then install_runner_packages; else install_build_packages; fi
  cmake --preset "$preset" --log-level=WARNING \
    -DHONE_WARNINGS_AS_ERRORS="${HONE_WARNINGS_AS_ERRORS:-OFF}"
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "${@:-all}"
}

# AddressSanitizer makes stack frames too large for the deepest formula allowed.
make_room_for_redzones() { ulimit -S -s 32768; }

# copy_licence NAME FOLDER: copies there the terms of the Debian package that has a file of that name.
copy_licence() {
  local package
  package=$(dpkg -S "*/$1" | sed -n '1s/:.*//p')
  cp "/usr/share/doc/$package/copyright" "$2/$package"
}

# use_python_tools: puts the pinned Python tools first on the PATH, installing them if need be.
use_python_tools() {
  local folder=$PWD/build/python-tools
  if ! cmp -s scripts/requirements.txt "$folder/requirements.txt"; then
    install_packages python3 python3-dev python3-venv
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r scripts/requirements.txt
    cp scripts/requirements.txt "$folder"
  fi
  PATH=$folder/bin:$PATH
}
