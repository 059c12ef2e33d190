# shellcheck shell=bash
# What scripts/wheel, tarball and conda share: tools from conda-forge, so that they need no root and
# what they build runs on glibc 2.28 and later (RHEL 8, Debian 10, Ubuntu 20.04).
# Source it after common.sh. It reads the script's arguments, which are options for cmake.

# These two come from the machine, since conda-forge has neither.
[[ $* == *CUPOOL_UTHASH_INCLUDE* ]] || require /usr/include/uthash.h:uthash-dev
[[ $* == *CUPOOL_CHART_JS=* || $* == *CUPOOL_REPORTS=OFF* ]] || require "$CHART_JS"

machine=$(uname -m)
# shellcheck disable=SC2034
version=$(sed -n 's/^project(cupool VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
tools=$PWD/build/conda-tools

fetch_tools() {
    local conda platform=linux-${machine/x86_64/64}
    local packages=("gcc_$platform" "sysroot_$platform=2.28" cmake make patchelf elfutils jansson
        python-build wheel auditwheel rattler-build)
    [[ $(cat "$tools/installed" 2>/dev/null) != "${packages[*]}" ]] || return 0
    conda=$(type -P micromamba mamba conda | head -n 1) || true
    if [[ -z $conda ]]; then
        echo "This needs micromamba, mamba or conda on PATH." >&2
        exit 1
    fi
    echo "Installing a compiler for glibc 2.28 in $tools"
    rm -rf "$tools"
    quietly "$conda" create -y -p "$tools" --override-channels -c conda-forge "${packages[@]}"
    echo "${packages[*]}" >"$tools/installed"
}

fetch_tools
mkdir -p build/dist
PATH=$tools/bin:$PATH
export CC=$machine-conda-linux-gnu-gcc CMAKE_PREFIX_PATH=$tools

# The unpacked conda package that has a file of the tools.
package_of() {
    grep -l "\"$1\"" "$tools"/conda-meta/*.json |
        xargs -d '\n' sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p'
}

# bundle_for FILE FOLDER  Copies the libraries that a file needs, and their licences, unless every
# system has them.
bundle_for() {
    local bundle=$2 name package
    for name in $(patchelf --print-needed "$1"); do
        [[ $name != @(libstdc++|libgcc_s).* ]] || continue
        [[ -e $tools/lib/$name && ! -e $bundle/$name ]] || continue
        cp -L "$tools/lib/$name" "$bundle"
        patchelf --force-rpath --set-rpath "\$ORIGIN" "$bundle/$name"
        package=$(package_of "lib/$name")
        cp -rT "$package/info/licenses" "$bundle/licences/${package##*/}"
        # The recipe says where the source is, and how it was built.
        tar -czf "$bundle/licences/${package##*/}/recipe.tar.gz" -C "$package/info" recipe
        bundle_for "$bundle/$name" "$bundle"
    done
}

# Makes an installed cupool independent of the tools.
make_portable() {
    # In lib/ itself, the command's libraries would reach any program that has it on its search path.
    local prefix=$1 bundle=$1/lib/cupool
    mkdir -p "$bundle/licences"
    bundle_for "$prefix/bin/cupool" "$bundle"
    # libdw's LGPL is a supplement to this text, which its own package lacks.
    cp "$(package_of bin/make)/info/licenses/COPYING" "$bundle/licences/GPL-3"

    # conda's compiler records its own folder in what it links.
    patchelf --remove-rpath "$prefix/lib/libcupool.so" "$prefix/lib/libcupool-api.so.1"
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, which may lead to an older libelf.
    patchelf --force-rpath --set-rpath "\$ORIGIN/../lib:\$ORIGIN/../lib/cupool" "$prefix/bin/cupool"
}
