# shellcheck shell=bash
# Installs cupool into conda's prefix as CMake would anywhere, and adds the Python module.
set -euo pipefail

cuda=("$PREFIX"/targets/*/include)
mapfile -t more < <(printf %s "$MORE_CMAKE_ARGS")
# shellcheck disable=SC2086 # conda's compiler sets CMAKE_ARGS to a list of words
cmake -B build $CMAKE_ARGS -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_INSTALL_PREFIX="$PREFIX" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCUPOOL_NVCC=OFF -DCUPOOL_CUDA_INCLUDE="${cuda[0]}" "${more[@]}"
cmake --build build --parallel "$CPU_COUNT"
cmake --install build --strip

# conda's compiler records its own folders in what it links. The preload gets no search path, which
# could bring conda's libraries into the user's program.
patchelf --remove-rpath "$PREFIX/lib/libcupool.so"
patchelf --force-rpath --set-rpath "\$ORIGIN" "$PREFIX/lib/libcupool-api.so.1"
patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$PREFIX/bin/cupool"

# The module looks for these files in its own folder, where the wheel has them. The links hold for
# any Python, since every lib/python3.X/site-packages is equally deep.
mkdir -p "$SP_DIR"/cupool/{bin,lib,include}
cp src/python/cupool/{*.py,py.typed} "$SP_DIR/cupool"
for path in bin/cupool lib/libcupool.so lib/libcupool-api.so.1 include/cupool; do
    ln -s "../../../../../$path" "$SP_DIR/cupool/$path"
done
