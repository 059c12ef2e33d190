"""The cupool package under test.

It is the build's, unless TEST_MODULE names the folder that a wheel was installed in.
"""

import importlib.util
import os
import sys
import unittest
from pathlib import Path

import harness

PACKAGE = Path(os.environ.get("TEST_MODULE", harness.BUILD / "module")).resolve() / "cupool"
COMMAND = PACKAGE / "bin/cupool"
PRELOAD = PACKAGE / "lib/libcupool.so"


def python(*words, preloaded=False, env=None, path=(), executable=sys.executable, **options):
    """Runs a Python that can import the package, and whatever is in the folders of `path`."""
    folders = [*path, PACKAGE.parent, *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "CUPOOL_STATS": "off"}
    preload = [PRELOAD] if preloaded else []
    return harness.run([executable, "-B", *words], preload, settings | (env or {}), **options)


def need_gpu_and(framework):
    if harness.DRIVER != "gpu" or not importlib.util.find_spec(framework):
        raise unittest.SkipTest(f"needs a GPU and {framework}")
