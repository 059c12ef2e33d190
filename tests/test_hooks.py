"""Every route to the driver leads to cupool, and the dlsym hook changes nothing else."""

import re
import subprocess

import harness
from harness import DRIVER, LIBRARY, PROGRAMS, SOURCE


class Routes(harness.TestCase):
    def check(self, program, route, preload=(LIBRARY,)):
        command = [PROGRAMS / program, route]
        bare = harness.run(command, preload=[p for p in preload if p != LIBRARY])
        pooled = harness.run_with_report(command, preload=preload)
        self.assert_same(bare, pooled)
        self.assert_has(pooled.pool("device"), allocations=5, frees=5, hits=3)
        self.assert_has(pooled.pool("pinned"), allocations=4, frees=4, hits=2)
        self.assert_has(pooled.pool("managed"), allocations=2, frees=2, hits=1)
        return pooled

    def test_linked_symbols(self):
        self.check("routes_linked", "dlsym")

    def test_dlsym(self):
        self.check("routes", "dlsym")

    def test_get_proc_address(self):
        self.check("routes", "v1")

    def test_get_proc_address_v2(self):
        if DRIVER == "sim_old":
            self.skipTest("an old driver has only the first version")
        self.check("routes", "v2")

    def test_beside_another_preload_in_either_order(self):
        for name in ("libother_dlsym.so", "libother_malloc.so"):
            other = PROGRAMS / name
            for order in ((LIBRARY, other), (other, LIBRARY)):
                with self.subTest(order=order):
                    if not other.exists():
                        self.skipTest("sanitizers have their own hooks")
                    self.assertIn("was used: 1", self.check("routes", "v1", order).out)

    def test_a_preload_that_calls_back_into_cupool_makes_no_circle(self):
        other = PROGRAMS / "libother_circular.so"
        if not other.exists():
            self.skipTest("sanitizers have their own hooks")
        pooled = harness.run_with_report([PROGRAMS / "routes", "v1"], preload=(LIBRARY, other))
        self.assertEqual((pooled.status, pooled.pool("device")["hits"]), (0, 3))


class Lookups(harness.TestCase):
    def test_dlsym_finds_what_it_would_have(self):
        command = [PROGRAMS / "lookups", PROGRAMS / "liblookups_plugin.so"]
        bare = harness.run_bare(command)
        self.assertIn("hooked name, next: the driver", bare.out)
        self.assert_same(bare, harness.run(command))

    def test_a_process_without_cuda_sees_nothing(self):
        folder = self.folder()
        env = {"CUPOOL_STATS": str(folder / "report"), "CUPOOL_SLACK": "bad", "CUPOOL_TYPO": "1"}
        bare = harness.run_bare([PROGRAMS / "no_cuda"])
        self.assertIn("libcuda loaded: 0", bare.out)
        self.assert_same(bare, harness.run([PROGRAMS / "no_cuda"], env=env))
        self.assertEqual(list(folder.iterdir()), [])


def read_elf(option, path):
    return subprocess.check_output(["readelf", "--wide", option, path], text=True)


class Exports(harness.TestCase):
    hooks = frozenset(
        re.findall(r"(?:TYPED|RULED)\((cu\w+)", (SOURCE / "src/hook/table.h").read_text())
    )

    def test_the_library_exports_the_table_a_little_of_libc_and_its_own_functions_alone(self):
        rows = [line.split() for line in read_elf("--dyn-syms", LIBRARY).splitlines()]
        names = {
            row[7].split("@")[0]
            for row in rows
            if row[3:5] == ["FUNC", "GLOBAL"] and row[6] != "UND"
        }
        shared = (path for path in SOURCE.glob("include/cupool/*.h") if path.stem != "kernel")
        declared = "".join(path.read_text() for path in shared)
        own = set(re.findall(r"^CUPOOL_API [^(]*\b(cupool_\w+)\(", declared, re.MULTILINE))
        if LIBRARY == harness.DEBUG_LIBRARY:
            own.add("heap_verify")
        of_libc = {"dlsym", "_exit", "_Exit", "dup2", "dup3", "freopen", "freopen64"}
        of_pytorch = set(re.findall(r'"(_ZN\w+)"', (SOURCE / "src/hook/pytorch.h").read_text()))
        self.assertEqual(names - {"_init", "_fini"}, self.hooks | own | of_libc | of_pytorch)

    def test_the_library_needs_only_libc(self):
        needed = set(re.findall(r"Shared library: \[(\w+)", read_elf("--dynamic", LIBRARY)))
        sanitizers = {"libasan", "libubsan", "libtsan"}
        self.assertLessEqual(needed - sanitizers, {"libc", "libdl", "libpthread", "ld"})
        self.assertIn("libc", needed)


if __name__ == "__main__":
    harness.main()
