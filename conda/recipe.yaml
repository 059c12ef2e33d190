# scripts/conda builds this. conda-forge has neither uthash nor Chart.js, so the build takes those
# from the machine. Both are compiled in, and the package needs neither.

package:
  name: cupool
  version: ${{ env.get("PACKAGE_VERSION") }}

source:
  path: ..

build:
  script:
    file: build.sh
    env:
      MORE_CMAKE_ARGS: ${{ env.get("MORE_CMAKE_ARGS", default="") }}
  python:
    # Nothing is linked to Python, so one package serves every version.
    version_independent: true
  # build.sh sets the search paths, and they are relative.
  dynamic_linking:
    binary_relocation: false
  prefix_detection:
    ignore_binary_files: true

requirements:
  build:
    - gcc_${{ target_platform }}
    - sysroot_${{ target_platform }} 2.28.*
    - cmake
    - make
    - patchelf
  host:
    - cuda-cudart-dev_${{ target_platform }} >=12
    - elfutils
    - jansson
    - libstdcxx
    - python 3.10.*
  run:
    - libstdcxx
    - python >=3.10
  ignore_run_exports:
    # The first is for cuda.h alone.
    from_package:
      - cuda-cudart-dev_${{ target_platform }}
      - python

tests:
  - script:
      - cupool run printenv LD_PRELOAD
      - python -m cupool --version

about:
  summary: Memory pools for unmodified CUDA programs, by LD_PRELOAD
