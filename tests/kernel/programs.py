"""The cupool command, the examples and stress.c, each in a process of its own."""

import json
import os
import shutil
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness
import traces
from harness import BUILD, DRIVER, SOURCE

from .tools import BUILT, COMMAND, CUBIN, MULTIPLY_SOURCE, PTX, SAMPLES, assemble, needs_gpu

needs_sim = unittest.skipIf(DRIVER == "gpu", "the simulated driver shows it")


class ProgramCase(harness.TestCase):
    def setUp(self):
        self.root = self.folder()

    def start(self, *command, status=0, env=None, preload=(), **options):
        env = {"XDG_CACHE_HOME": str(self.root), "CUPOOL_STATS": "off"} | (env or {})
        run = harness.run(command, preload=preload, env=env, **options)
        self.assertEqual(run.status, status, f"{command}\n{run.out}{run.err}")
        return run

    def kernels(self, *arguments, **options):
        return self.start(COMMAND, "kernels", *arguments, **options)

    def listing(self, *arguments, **options):
        return json.loads(self.kernels("--json", *arguments, **options).out)


class Command(ProgramCase):
    def test_json_has_the_figures_of_ptxas(self):
        path = self.root / 'a "b\\\né.cubin'
        shutil.copy(CUBIN, path)
        listing = self.listing(path, "matrixMultiply")
        self.assert_has(listing, version=1, file=str(path), cached=False)
        (kernel,) = listing["kernels"]
        figures = assemble(PTX, listing["device_architecture"], self.root / "x")
        self.assert_has(kernel, name="matrixMultiply", **figures[kernel["mangled_name"]])
        manual = (SOURCE / "docs/reference/kernels.md").read_text()
        for key in (*listing, *kernel, *kernel["occupancy"], *kernel["occupancy"]["limited_by"]):
            self.assertIn(f"`{key}`", manual)

    def test_text_shows_every_kernel(self):
        out = self.kernels(BUILT / "native.fatbin").out
        self.assertEqual([part.splitlines()[0] for part in out.split("\n\n")[1:]], SAMPLES)
        self.assertRegex(
            out, r"much_shared.*\n(.+\n)*  static shared +40000 B(.+\n)*.* by shared mem"
        )

    def test_no_gpu_is_its_own_error_and_hides_no_other(self):
        hidden = {"CUDA_VISIBLE_DEVICES": "", "SIM_DEVICES": "0"}
        self.assertIn("finds no GPU", self.kernels(CUBIN, env=hidden, status=3).err)
        self.assertIn("No such file", self.kernels(self.root / "x", env=hidden, status=20).err)
        (self.root / "x").write_bytes(CUBIN.read_bytes()[:-1])
        self.assertIn("truncated", self.kernels(self.root / "x", env=hidden, status=23).err)

    @needs_sim
    def test_no_driver_or_an_old_one(self):
        (self.root / "libcuda.so.1").write_text("not a library")
        run = self.kernels(CUBIN, env={"LD_LIBRARY_PATH": str(self.root)}, status=3)
        self.assertIn("no NVIDIA driver", run.err)
        self.assertIn("12.4", self.kernels(CUBIN, driver="sim_old", status=4).err)

    @needs_sim
    def test_each_error_has_its_exit_status(self):
        (self.root / "bad.cu").write_text("nonsense")
        cases = [
            (1, "FILE", []),
            (1, "--nonsense", [CUBIN, "--nonsense"]),
            (1, "must follow --cache", [CUBIN, "--cache"]),
            (1, "no option --n;", [CUBIN, "--n"]),
            (1, "no option --json=1", [CUBIN, "--json=1"]),
            (20, "can't read -:", ["--js", "-", "--opt", "--use_fast_math"]),
            (1, "too many: b", [CUBIN, "a", "b"]),
            (1, "must follow -I", [MULTIPLY_SOURCE, "-I", ""]),
            (1, "not expanded", [CUBIN, "--cache=~/kernels"]),
            (21, "none.so", [MULTIPLY_SOURCE, "--nvrtc", self.root / "none.so"]),
            (21, "no usable NVRTC", [MULTIPLY_SOURCE, "--nvrtc", "libm.so.6"]),
            (22, "bad.cu(1)", [self.root / "bad.cu"]),
            (24, "matrixMultiply(", ["--", CUBIN, "--json"]),
            (25, "fill(int*)", [BUILT / "native.fatbin", "fill"]),
        ]
        for status, text, arguments in cases:
            with self.subTest(text):
                run = self.kernels(*arguments, status=status)
                self.assertIn(text, run.err)
                self.assertEqual(run.out, "")
        with open("/dev/full", "w") as full:
            self.assertIn("can't write", self.kernels(CUBIN, stdout=full, status=20).err)

    @needs_sim
    def test_no_failed_malloc_changes_the_listing(self):
        runs = traces.with_each_malloc_failing("kernels", BUILT / "native.fatbin")
        self.assertIn(2, [run.status for run in runs])
        self.assertEqual([run.out for run in runs if run.status == 0], [])

    @needs_sim
    def test_help_and_version(self):
        self.assertIn("kernels", self.start(COMMAND, "--help").out)
        self.assertRegex(self.start(COMMAND, "--version").out, r"^cupool \d+\.\d+\.\d+\n$")
        self.assertIn("not a command", self.start(COMMAND, "kernel", status=1).err)
        self.assertIn("--json", self.kernels("--help").out)

    @needs_sim
    def test_flags_reach_the_compiler_and_choose_the_cache(self):
        (self.root / "sub").mkdir()
        (self.root / "sub/n.h").write_text("__global__ void NAME(TYPE) {}")
        (self.root / "k.cu").write_text("#include <n.h>")
        arguments = "k.cu", "-Isub", "-D", "NAME=k", "--option", "-DTYPE=int"
        for flags, cached in (
            ((), False),
            ((), True),
            (["--no-cache"], False),
            (["--cache=c"], False),
        ):
            listing = self.listing(*arguments, *flags, cwd=self.root)
            self.assertEqual(
                (listing["kernels"][0]["signature"], listing["cached"]), ("k(int)", cached)
            )
        for folder in ("cupool/kernels", "c"):
            self.assertEqual(len(os.listdir(self.root / folder)), 1)

    @needs_sim
    def test_processes_share_a_cache(self):
        with ThreadPoolExecutor(4) as pool:
            listings = list(pool.map(lambda _: self.listing(MULTIPLY_SOURCE), range(8)))
        self.assertEqual([listing["kernels"] for listing in listings], 8 * [listings[0]["kernels"]])
        self.assertTrue(listings[-1]["cached"])
        self.assertEqual(len(os.listdir(self.root / "cupool/kernels")), 1)


class Programs(ProgramCase):
    @needs_gpu
    def test_launching_the_handle_multiplies(self):
        for path, preload in (
            (CUBIN, ()),
            (PTX, ()),
            (MULTIPLY_SOURCE, [harness.LIBRARY]),
        ):
            with self.subTest(path.name):
                run = self.start(BUILT / "kernel_multiply", path, preload=preload)
                self.assertIn("2310 of 2310 elements are right", run.out)

    def test_every_truncation_is_refused(self):
        for path in (CUBIN, BUILT / "native.fatbin"):
            run = self.start(BUILT / "kernel_stress", "truncate", path)
            self.assertEqual(run.out, f"{path.stat().st_size} refused\n")

    def test_threads_share_a_compiler_and_a_module(self):
        self.assertEqual(self.start(BUILT / "kernel_stress", "threads", self.root).out, "cached\n")

    def test_the_manuals_examples_run(self):
        self.assertRegex(
            self.start(BUILT / "kernels_manual_1", CUBIN).out, r"^matrixMultiply: \d+ reg"
        )
        self.assertRegex(
            self.start(BUILT / "kernels_manual_2", cwd=self.root).out, r"^scale<float>: "
        )

    @needs_sim
    @unittest.skipIf(os.environ.get("TEST_SANITIZERS"), "the plain build shows it")
    def test_the_installed_command_finds_its_library_and_the_kernels(self):
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", self.root], check=True, capture_output=True
        )
        run = self.start("bin/cupool", "kernels", "share/cupool/kernels.ptx", cwd=self.root)
        self.assertIn("matrixMultiply(", run.out)
        self.assertEqual((self.root / "share/cupool/kernels.cubin").read_bytes()[:4], b"\x7fELF")

    @needs_sim
    def test_the_header_suits_c_and_cpp_without_cuda(self):
        for compiler, language, standard in (("cc", "c", "c11"), ("c++", "c++", "c++11")):
            flags = ["-x", language, f"-std={standard}", "-pedantic-errors", "-fsyntax-only"]
            header = SOURCE / "include/cupool/kernel.h"
            subprocess.run([compiler, *flags, f"-I{SOURCE}/include", header], check=True)
