# Set-up shared by the scripts, which source this file. Each step does nothing when it is already
# done, and prints to standard error only, so that standard output stays the command's own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv
build=$root/build
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
libraries=(libjpeg-dev libpng-dev libdeflate-dev libisal-dev libwebp-dev libtiff-dev libgif-dev
  libavif-dev libarchive-dev liblzma-dev libutf8proc-dev
  libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev opencl-c-headers
  libgtest-dev libgmock-dev)

say() { printf '%s\n' "$*" >&2; }

die() {
  say "$*"
  exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || die "$output"
}

need_debian_packages() {
  # Elsewhere, CMake names whatever is missing.
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '<${db:Status-Status}>' "$package" 2>/dev/null) == *"<installed>"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null ||
      die "Some packages are missing. Run this line, then try again:
  sudo apt-get update && sudo apt-get install -y ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One stale repository fails the update; the install says whether that matters.
  "${as_root[@]}" apt-get update >/dev/null 2>&1 </dev/null || true
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}"
}

# The Halide wheel exists for Python up to 3.13, and the pinned Pillow from 3.10.
find_python() {
  local name
  for name in ${PYTHON:-} python3 python3.{13,12,11,10}; do
    if "$name" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 13))' \
      2>/dev/null; then
      [[ $name == "${PYTHON:-$name}" ]] || say "The build's tools do not run on $PYTHON; they use $name."
      printf '%s\n' "$name"
      return
    fi
  done
  die "Python 3.10 to 3.13 is needed. Set PYTHON to one."
}

# need_python_packages ENVIRONMENT LIST [PIP OPTION...] installs scripts/requirements/LIST.txt.
need_python_packages() {
  local environment=$1 list=$2 python
  local wanted=$root/scripts/requirements/$list.txt installed=$environment/installed-$list.txt
  shift 2
  # An environment holds its own path, so it does not survive a move of the checkout.
  if [[ ! -x $environment/bin/python || $(cat "$environment/made-at" 2>/dev/null) != "$root" ]]; then
    python=$(PATH=$user_path find_python)
    PATH=$user_path quietly "$python" -m venv --clear "$environment"
    printf '%s\n' "$root" >"$environment/made-at"
  fi
  cmp -s "$wanted" "$installed" && return
  say "Installing the $list tools from PyPI"
  quietly "$environment/bin/python" -m pip install "$@" -r "$wanted"
  cp "$wanted" "$installed"
}

# make_afresh FOLDER WANTED [COMMAND...] empties the folder and runs the command, unless the folder
# was last made for the same text WANTED.
make_afresh() {
  local folder=$1 wanted=$2
  shift 2
  [[ $(cat "$folder/wanted" 2>/dev/null) == "$wanted" ]] && return
  rm -rf "$folder"
  "$@"
  mkdir -p "$folder"
  printf '%s\n' "$wanted" >"$folder/wanted"
}

need_micromamba() {
  command -v micromamba >/dev/null ||
    die "This needs micromamba on PATH, to fetch compilers and libraries from conda-forge.
The mamba project's manual says how to install it."
}

install_conda_packages() {
  need_micromamba
  say "Installing ${1##*/} from conda-forge"
  MAMBA_REGISTER_ENVS=false quietly micromamba create --yes --root-prefix "$build/mamba" --prefix "$1" \
    --override-channels --channel conda-forge "${@:2}"
}

# need_conda_packages FOLDER ARGUMENT... runs `micromamba create`, unless the arguments, and the
# lists that they name, are as they were last time.
need_conda_packages() {
  local wanted argument
  wanted=$(for argument in "$@"; do cat -- "$argument" 2>/dev/null || echo "$argument"; done)
  make_afresh "$1" "$wanted" install_conda_packages "$@"
}

# unpack_arm64_packages FOLDER install|download PACKAGE... unpacks Debian's arm64 packages, with
# their dependencies or without. Installing them instead could force upgrades of the machine's own.
unpack_arm64_packages() (
  folder=$1 verb=$2 apt=$1.apt
  shift 2
  command -v apt-get >/dev/null || die "Building for AArch64 needs apt, with sources that offer arm64."
  say "Fetching Debian's arm64 libraries"
  rm -rf "$folder" "$apt"
  mkdir -p "$apt"/{lists,archives}/partial "$folder/usr/lib"
  options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
    -o "Dir::State=$apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$apt")
  # Apt's hooks would tidy the machine's own folders.
  echo '#clear APT::Update; #clear DPkg;' >"$apt/apt.conf"
  options+=(-c "$apt/apt.conf")
  apt-get "${options[@]}" update >/dev/null 2>&1 </dev/null || true
  [[ $verb == download ]] || options+=(-y --download-only --no-install-recommends)
  cd "$apt/archives"
  quietly apt-get "${options[@]}" "$verb" "$@"
  ln -s usr/lib "$folder/lib"
  for package in *.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$folder"
  done
  find "$folder" -lname '/*' | while read -r link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
  done
  cd "$folder"
  rm -rf "$apt"
)

# build_targets PRESET FOLDER TARGET...
build_targets() {
  local preset=$1 folder=$2
  shift 2
  if [[ ! -f $folder/build.ninja || $root/CMakePresets.json -nt $folder/build.ninja ]] ||
    ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt"; then
    say "Configuring; the first build takes a few minutes"
    quietly cmake -S "$root" --preset "$preset" --fresh
    touch "$folder/build.ninja"
  fi
  if [[ $(ninja -C "$folder" -n "$@" 2>&1) != *"no work to do"* ]]; then
    if [[ -t 2 ]]; then
      ninja -C "$folder" -j "$jobs" "$@" >&2 </dev/null
    else
      say "Building"
      quietly ninja -C "$folder" -j "$jobs" "$@"
    fi
  fi
}

# Builds the given targets, after installing whatever that takes. Runs at once wait for each other.
set_up() (
  mkdir -p "$build"
  exec 9>"$build/setup.lock"
  flock 9
  need_debian_packages g++ python3-venv python3-dev "${libraries[@]}"
  need_python_packages "$venv" build --no-deps
  build_targets default "$build" "$@"
)

[[ -z ${PYTHON:-} ]] || "$PYTHON" -c "" 2>/dev/null </dev/null ||
  die "PYTHON is $PYTHON, which does not run."
user_path=$PATH
PATH=$venv/bin:$PATH
