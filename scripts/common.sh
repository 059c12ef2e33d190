# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

has() {
    case $1 in
    *.h) echo "#include <$1>" | cc -E - >/dev/null 2>&1 ;;
    python3-*) python3 -c "import ${1#python3-}" 2>/dev/null ;;
    /*) [[ -e $1 ]] ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# require WHAT:PACKAGE...  Installs the Debian package of each command, header or file that is missing.
require() {
    local missing=() need
    for need in "$@"; do
        has "${need%%:*}" || missing+=("${need#*:}")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)) || ! has apt-get; then
        echo "These packages are missing: ${missing[*]}" >&2
        echo "On Debian or Ubuntu: sudo apt-get update && sudo apt-get install ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing ${missing[*]}"
    quietly apt-get update
    DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends "${missing[@]}"
}

CHART_JS=/usr/share/javascript/chart.js/chart.min.js:libjs-chart.js
# shellcheck disable=SC2034
BUILD_TOOLS=(cc:gcc c++:g++ make:make cmake:cmake uthash.h:uthash-dev elfutils/libdwfl.h:libdw-dev
    jansson.h:libjansson-dev "$CHART_JS")

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    echo "$output" >&2
    exit 1
}

# build FOLDER TARGETS [CMAKE OPTION...]
build() {
    local folder=$1 targets
    read -ra targets <<<"$2"
    shift 2
    echo "Building in $folder"
    quietly cmake -B "$folder" "$@"
    quietly cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]}"
}

fetch_rmm() {
    [[ ! -d build/rmm/librmm ]] || return 0
    require python3-pip:python3-pip
    quietly python3 -m pip install --target build/rmm -r bench/requirements.txt
}

# The interpreters that tests/test_python.py runs.
fetch_pythons() {
    local version package
    for version in 3.10 3.11 3.12 3.13 3.14 3.14t; do
        [[ ! -x build/python/$version/bin/python ]] || continue
        if ! has micromamba; then
            echo "This needs micromamba, to install Python $version from conda-forge." >&2
            exit 1
        fi
        package=python=$version
        [[ $version != *t ]] || package=python-freethreading=${version%t}
        echo "Installing Python $version"
        rm -rf "build/python/$version"
        quietly micromamba create --yes --prefix "$PWD/build/python/$version" \
            --override-channels --channel conda-forge "$package"
    done
}

has_gpu() {
    [[ ${CUDA_VISIBLE_DEVICES-0} != "" ]] && nvidia-smi -L 2>/dev/null | grep -q '^GPU'
}

require_gpu() {
    has_gpu && return
    echo "This needs a GPU, and nvidia-smi shows none." >&2
    exit 1
}
