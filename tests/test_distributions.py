"""The wheel, pip's builds from source, the conda package and the tarball work once installed.

.ci/packages builds them and runs this. The programs come from the tarball's build, so that they
run on glibc 2.28 too.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys

import harness
from harness import SOURCE
from test_package import MANUAL, Outside

(VERSION,) = re.findall(
    r"^project\(cupool VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text(), re.M
)
MACHINE = platform.machine()
DIST = SOURCE / "build/dist"
WHEEL = DIST / f"cupool-{VERSION}-py3-none-manylinux_2_28_{MACHINE}.whl"
TOOLS = SOURCE / "build/conda-tools"
PORTABLE = SOURCE / "build/portable"
PYTHONS = SOURCE / "build/python"

GLIBC = r"libc|libm|libdl|librt|libpthread|ld-linux[\w-]+"
# Unoptimized, for the builds that only repeat another from a different source.
QUICKLY = "--config-settings=cmake.build-type=Debug"

USE_THE_MODULE = """
import ctypes, cupool
cuda, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(4096))
print(cupool.stats().live_bytes)
"""


class Distribution(Outside):
    def setUp(self):
        super().setUp()
        (self.home / "driver").mkdir()
        shutil.copy(PORTABLE / "tests/sim/libcuda.so.1", self.home / "driver")
        shutil.copy(PORTABLE / "examples/driver_loop", self.home)
        self.sandbox = []

    def call(self, *command, status=0, **variables):
        """Runs a command in the temporary home, and returns all that it printed."""
        done = subprocess.run(
            [*self.sandbox, *command],
            cwd=self.home,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}")
        return done.stdout

    def on_the_driver(self, *command):
        return self.call(*command, LD_LIBRARY_PATH=str(self.home / "driver"))

    def make_venv(self, name="venv", python=sys.executable):
        self.call(python, "-m", "venv", name)
        return self.home / name

    def check_command(self, cupool):
        self.assertEqual(self.call(cupool, "--version"), f"cupool {VERSION}\n")
        printed = self.on_the_driver(cupool, "run", "--trace", "loop.trace", "./driver_loop")
        self.assertRegex(printed, r"hits +195 +199 +195\n")
        # cupool is stripped, and must still leave its own frames out.
        printed = self.call(cupool, "report", "loop.trace", "--html", "loop.html")
        self.assertRegex(printed, r"device 0 +3\.0 MiB +1 +main at \S*driver_loop\.c:\d+\n")
        self.assertIn("Chart.js", (self.home / "loop.html").read_text())
        result = json.loads(self.on_the_driver(cupool, "compare", "--json", "./driver_loop"))
        self.assert_has(result["modes"]["default"], hits=589, output="same", exit_status=0)

    def check_module(self, environment):
        python = environment / "bin/python"
        printed = self.on_the_driver(
            python, "-m", "cupool", "run", "--stats", "off", python, "-c", USE_THE_MODULE
        )
        self.assertEqual(printed, "4096\n")

    def check_environment(self, environment):
        self.check_command(environment / "bin/cupool")
        self.check_module(environment)

    def check_preload(self):
        """It brings nothing into a program, and its hooks work as this compiler made them."""
        preload = self.prefix / "lib/libcupool.so"
        entries = self.call("readelf", "--dynamic", preload)
        self.assertNotIn("PATH)", entries)
        for name in re.findall(r"NEEDED.*\[(.*?)\.so", entries):
            self.assertRegex(name, f"^({GLIBC})$")
        hooks = SOURCE / "tests/test_hooks.py"
        self.call(sys.executable, "-B", hooks, TEST_LIBRARY=str(preload))

    def check_licences(self, bundled):
        self.assertIn(
            "Troy D. Hanson", (self.prefix / "share/doc/cupool/uthash.licence").read_text()
        )
        self.assertIn("Chart.js", (self.prefix / "share/doc/cupool/Chart.js.licence").read_text())
        if not bundled:
            return
        packages = {"dw": "elfutils", "elf": "elfutils", "bz2": "bzip2", "z": "libzlib"}
        libraries = list(self.prefix.glob("lib/cupool/lib*.so*"))
        self.assertTrue(libraries)
        for library in libraries:
            name = library.name.removeprefix("lib").split(".")[0]
            (folder,) = self.prefix.glob(f"lib/cupool/licences/*{packages.get(name, name)}-*")
            self.assertTrue([*folder.glob("COPYING*"), *folder.glob("LICENSE*")], folder)

    def enter_a_bare_system(self, *more):
        """From here on there is only glibc 2.28, libstdc++, the home and the given folders."""
        lib = self.folder() / "lib64"
        shutil.copytree(TOOLS / f"{MACHINE}-conda-linux-gnu/sysroot/lib64", lib, symlinks=True)
        for name in ("libstdc++.so.6", "libgcc_s.so.1"):
            shutil.copy(TOOLS / "lib" / name, lib)
        self.sandbox = ["bwrap", "--ro-bind", lib, "/lib64", "--symlink", "lib64", "/lib"]
        self.sandbox += ["--proc", "/proc", "--dev", "/dev", "--dir", "/tmp"]
        self.sandbox += ["--bind", self.home, self.home]
        for folder in more:
            self.sandbox += ["--ro-bind", folder, folder]
        self.assertIn("version 2.28", self.call("/lib64/libc.so.6"))


class Wheel(Distribution):
    def install(self, name="venv", python=sys.executable):
        # Quicker than giving each environment a pip of its own.
        self.call(python, "-m", "venv", "--without-pip", name)
        venv = self.home / name
        self.call(TOOLS / "bin/pip", "--python", venv, "install", "--no-index", WHEEL)
        return venv

    def test_it_works_with_the_oldest_glibc_and_python_and_nothing_else(self):
        venv = self.install(python=PYTHONS / "3.10/bin/python")
        self.enter_a_bare_system((PYTHONS / "3.10").resolve(), PYTHONS / "3.10")
        self.check_environment(venv)

    def test_it_serves_the_later_pythons(self):
        for version in ("3.11", "3.12", "3.13", "3.14", "3.14t"):
            with self.subTest(version):
                self.check_module(self.install(version, PYTHONS / version / "bin/python"))

    def test_it_works_from_a_path_with_a_space(self):
        self.check_environment(self.install("my project/the venv"))

    def test_its_libraries_come_before_those_of_the_search_path(self):
        venv = self.install()
        for name in ("libdw.so.1", "libelf.so.1", "libzstd.so.1", "libcupool-api.so.1"):
            shutil.copy(self.home / "driver/libcuda.so.1", self.home / "driver" / name)
        self.assertIn(VERSION, self.on_the_driver(venv / "bin/cupool", "--version"))

    def test_what_it_holds(self):
        venv = self.install()
        script = f'. venv/bin/activate\n{MANUAL.block_with("__path__")}\necho "$prefix"'
        self.prefix = self.home / self.shell(script).strip()
        self.check_installation()
        self.check_preload()
        self.check_licences(bundled=True)
        self.assertTrue((self.prefix / "py.typed").exists())
        self.assertTrue((venv / "share/man/man1/cupool.1").exists())


class FromSource(Distribution):
    def pip_install(self, *arguments, status=0):
        """With the CUDA Toolkit hidden."""
        self.venv = self.make_venv()
        hidden = []
        if nvcc := shutil.which("nvcc"):
            toolkit = os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))
            if toolkit == "/usr":
                self.skipTest("the Toolkit has no folder of its own to hide")
            hidden = ["--tmpfs", toolkit]
        return self.call(
            *("bwrap", "--dev-bind", "/", "/", *hidden),
            *(self.venv / "bin/pip", "install", "--no-cache-dir", *arguments),
            status=status,
        )

    def test_a_checkout(self):
        self.pip_install(SOURCE)
        self.check_environment(self.venv)

    def test_the_sdist(self):
        self.pip_install(QUICKLY, DIST / f"cupool-{VERSION}.tar.gz")
        self.check_environment(self.venv)

    def test_a_git_address(self):
        self.pip_install(QUICKLY, f"git+file://{SOURCE}")
        self.check_environment(self.venv)

    def test_all_missing_libraries_are_named_with_one_command(self):
        ignored = "/usr/include;/usr/share/javascript/chart.js"
        printed = self.pip_install(
            f"--config-settings=cmake.define.CMAKE_IGNORE_PATH={ignored}", SOURCE, status=1
        )
        for name in ("uthash.h", "libdwfl.h", "jansson.h", "chart.min.js"):
            self.assertIn(name, printed)
        command = "sudo apt-get install uthash-dev libdw-dev libjansson-dev libjs-chart.js\n"
        self.assertIn(command, printed)
        self.assertIn("--config-settings=cmake.define.CUPOOL_REPORTS=OFF", printed)
        self.assertNotIn("cuda.h", printed)


class Conda(Distribution):
    def test_it_works_with_another_python_than_it_was_built_with(self):
        self.call(
            *("micromamba", "create", "--yes", "--prefix", self.prefix, "--override-channels"),
            *("--channel", SOURCE / "build/conda", "--channel", "conda-forge"),
            *("cupool", "python=3.13"),
        )
        self.check_installation()
        self.check_preload()
        self.check_licences(bundled=False)
        self.assertEqual(list(self.prefix.glob("conda-meta/cuda*")), [])
        paths = "import cupool; print(cupool.include_path(), cupool.library_path())"
        include, library = self.call(self.prefix / "bin/python", "-c", paths).split()
        self.assertTrue(os.path.exists(f"{include}/cupool/cupool.h"))
        self.assertTrue(os.path.samefile(library, self.prefix / "lib/libcupool-api.so.1"))
        self.enter_a_bare_system()
        self.check_environment(self.prefix)


class Tarball(Distribution):
    def test_it_works_with_the_oldest_glibc_and_nothing_else(self):
        shutil.copy(SOURCE / f"build/tarball/cupool-{VERSION}-linux-{MACHINE}.tar.gz", self.home)
        self.shell(MANUAL.block_with("tar -xf"))
        self.check_installation()
        self.check_preload()
        self.check_licences(bundled=True)
        self.enter_a_bare_system()
        self.check_command(self.prefix / "bin/cupool")


if __name__ == "__main__":
    harness.main()
