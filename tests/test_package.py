"""An installed, a packaged and an embedded cupool all work away from the checkout.

The outside project is built by the code blocks of docs/installing.md, with a temporary folder as
its home. test_distributions.py does the same for the wheel, the conda package and scripts/tarball.
"""

import os
import re
import shutil
import subprocess

import harness
import traces
from harness import BUILD, SOURCE
from manual import Page, replaced

MANUAL = Page("installing.md")
FIXTURES = SOURCE / "tests/package"
STRICT = "-pedantic -Wall -Wextra -Werror"
C, CXX = f"cc -std=c11 {STRICT}", f"c++ -std=c++11 {STRICT}"


class Outside(harness.TestCase):
    def setUp(self):
        self.home = self.folder()
        self.prefix = self.home / "cupool"
        for name in ("app.c", "app.cpp"):
            shutil.copy(FIXTURES / "app.c", self.home / name)

    def shell(self, script, *arguments):
        env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "prefix": str(self.prefix),
            "CMAKE_BUILD_PARALLEL_LEVEL": "2",
            # cuda.h and uthash.h, wherever the build has found them.
            "CMAKE_INCLUDE_PATH": str(BUILD / "headers"),
        }
        command = ["sh", "-ec", script, "sh", *arguments]
        done = subprocess.run(command, cwd=self.home, env=env, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, f"{script}\n{done.stdout}{done.stderr}")
        return done.stdout

    def copy_sources(self):
        """What building the product takes, as it is in the working tree."""
        copy = self.home / "source"
        for name in ("cmake", "docs", "examples", "include", "kernels", "src", "tests"):
            shutil.copytree(SOURCE / name, copy / name)
        for name in ("CMakeLists.txt", "README.md"):
            shutil.copy(SOURCE / name, copy)
        return copy

    def check_program(self, program):
        run = harness.run_bare([program])
        self.assertEqual((run.status, run.out, run.err), (0, "1000 live\n0 live\nbare\n", ""))
        loaded = self.shell('ldd "$1"', program)
        self.assertIn(f"libcupool-api.so.1 => {self.home}/", loaded)
        self.assertNotIn("libcupool.so", loaded)

    def check_cmake(self, project):
        (self.home / "CMakeLists.txt").write_text(project + (FIXTURES / "more.cmake").read_text())
        self.shell(MANUAL.block_with("CMAKE_PREFIX_PATH"))
        build = self.home / "build"
        self.check_program(build / "app")
        self.check_program(build / "app_cxx")

        preload = (build / "preload_path").read_text()
        run = harness.run_with_report(harness.scenario("known_calls"), preload=[preload])
        self.assertEqual(run.pool("device")["hits"], 9)
        run = harness.run([build / "app"], preload=[preload])
        self.assertEqual(run.out, "1000 live\n0 live\npreloaded\n", run.err)

        version = self.shell('"$1" --version', (build / "cli_path").read_text())
        self.assertRegex(version, r"^cupool \d+\.\d+\.\d+\n$")

    def check_pkg_config(self, lib):
        script = replaced(MANUAL.block_with("PKG_CONFIG_PATH"), "/lib/", f"/{lib}/")
        for command in (f"{C} app.c", f"{CXX} app.cpp"):
            self.shell(replaced(script, "cc app.c", command))
            self.check_program(self.home / "app")

    def check_reports(self, command):
        traces.everything().save(self.home / "app.trace")
        self.assertIn("At the peak", self.shell('"$1" report app.trace --html app.html', command))
        self.assertIn("Chart.js", (self.home / "app.html").read_text())
        program = harness.PROGRAMS / "scenarios"
        (start,) = re.findall(r"^(\w+) T main$", self.shell('nm "$1"', program), re.M)
        place = self.shell('"$1" where "$2"', command, f"{program}+{int(start, 16) + 1:#x}")
        self.assertRegex(place, r"^main at .*/parity/main.c:\d+\n")

    def check_installation(self):
        library = min(self.prefix.glob("lib*/**/libcupool.so"), key=lambda path: len(path.parts))
        self.check_cmake(MANUAL.block_with("find_package"))
        self.check_pkg_config(library.parent.relative_to(self.prefix))


class Installed(Outside):
    def install(self):
        self.shell('cmake --install "$1" --prefix "$2"', BUILD, self.prefix)

    def test_it_works_after_a_move(self):
        self.shell('cmake --install "$1" --prefix first && mv first cupool', BUILD)
        self.check_installation()
        for name in ("doc/cupool/docs/options.md", "man/man1/cupool.1"):
            self.assertTrue((self.prefix / "share" / name).exists(), name)
        preloaded = self.shell("cupool/bin/cupool run printenv LD_PRELOAD").strip()
        self.assertEqual(preloaded, str(next(self.prefix.rglob("libcupool.so")).resolve()))

    def test_nothing_points_to_the_checkout(self):
        self.install()
        text = self.shell(
            "cd cupool; readelf --dynamic bin/cupool $(find . -name '*.so');"
            "cat $(find . -name '*.cmake' -o -name '*.pc')"
        )
        self.assertNotIn(str(SOURCE), text)
        self.assertNotIn(str(BUILD), text)

    def test_only_the_command_needs_more_libraries(self):
        self.install()
        self.assertIn("libdw.so", self.shell("readelf --dynamic cupool/bin/cupool"))
        libraries = self.shell("readelf --dynamic $(find cupool -name '*.so')")
        self.assertNotRegex(libraries, "libdw|libelf|libjansson")

    def test_a_missing_library_names_its_package_and_the_way_round(self):
        with self.assertRaisesRegex(
            AssertionError, r"(?s)install libdw-dev\n.*-DCUPOOL_REPORTS=OFF"
        ):
            self.shell('cmake -S "$1" -B made -DCUPOOL_DW=', SOURCE)

    def test_each_header_compiles_alone_and_without_cuda(self):
        self.install()
        headers = sorted(path.name for path in (self.prefix / "include/cupool").iterdir())
        self.assertEqual(headers, sorted(os.listdir(SOURCE / "include/cupool")))
        for header in headers:
            (self.home / "alone").write_text(f"#include <cupool/{header}>\n")
            for compiler in (f"{C} -x c", f"{CXX} -x c++"):
                with self.subTest(header=header, compiler=compiler):
                    read = self.shell(f"{compiler} -Icupool/include -c alone -MD -MF -")
                    self.assertIn(f"cupool/include/cupool/{header}", read)
                    self.assertNotRegex(read, r"/cuda\w*\.h")

    def test_find_package_refuses_a_later_version(self):
        self.install()
        project = replaced(MANUAL.block_with("find_package"), "cupool 0.1", "cupool 0.99")
        (self.home / "CMakeLists.txt").write_text(project)
        with self.assertRaisesRegex(AssertionError, r"considered but not accepted"):
            self.shell(MANUAL.block_with("CMAKE_PREFIX_PATH"))

    def test_with_a_multiarch_folder(self):
        self.shell(
            'cmake -S "$1" -B made -DCMAKE_BUILD_TYPE=None -DCUPOOL_NVCC=OFF'
            " -DCUPOOL_REPORTS=OFF"
            ' -DCMAKE_INSTALL_LIBDIR="lib/$(cc -print-multiarch)";'
            "cmake --build made; cmake --install made --prefix cupool",
            SOURCE,
        )
        self.check_installation()
        self.assertFalse((self.prefix / "share/cupool").exists())


class Packaged(Outside):
    def test_tarball(self):
        self.shell('cpack -G TGZ --config "$1" -B "$HOME"', BUILD / "CPackConfig.cmake")
        self.shell(MANUAL.block_with("tar -xf"))
        self.check_reports("cupool/bin/cupool")
        self.check_installation()

    def test_deb(self):
        if not shutil.which("dpkg-deb"):
            self.skipTest("needs dpkg")
        self.shell('cpack --config "$1" -B "$HOME"', BUILD / "CPackConfig.cmake")
        # The prefix stands for Debian's root, where lib is a link and there is no include.
        self.shell("dpkg-deb --extract cupool_*.deb cupool; ln -s usr/lib cupool/lib")
        self.check_reports("cupool/usr/bin/cupool")
        self.assertRegex(self.shell("dpkg-deb --field cupool_*.deb Depends"), "libdw1.*libjansson4")
        (library,) = self.prefix.glob("usr/**/libcupool.so")
        self.check_cmake(MANUAL.block_with("find_package"))
        self.check_pkg_config(library.parent.relative_to(self.prefix / "usr"))


class Embedded(Outside):
    def test_fetch_content_builds_and_leaves_the_parent_alone(self):
        source = self.copy_sources()
        self.shell(
            "cd source; git init; git checkout -b main; git add .;"
            "git -c user.name=test -c user.email= commit -m test"
        )
        fetch = replaced(MANUAL.block_with("FetchContent"), "/path/to/cupool", str(source))
        fetch = f"set(CMAKE_C_EXTENSIONS OFF)\nadd_compile_options(-Werror=pedantic)\n{fetch}"
        project = replaced(
            MANUAL.block_with("find_package"), "find_package(cupool 0.1 REQUIRED)", fetch
        )
        self.check_cmake(project + "install(TARGETS cupool-api)\n")

        build = self.home / "build"
        cache = (build / "CMakeCache.txt").read_text()
        self.assertIn("\nCMAKE_BUILD_TYPE:STRING=\n", cache)
        self.assertEqual(re.findall(r"^(?:CPACK_|CMAKE_INSTALL_LIBDIR).*", cache, re.M), [])
        for name in ("compile_commands.json", "CPackConfig.cmake", "CTestTestfile.cmake"):
            self.assertEqual(list(build.rglob(name)), [])

        self.assertNotRegex(cache, "CUPOOL_DW|CUPOOL_JANSSON|CUPOOL_CHART")

        folders = (build / "_deps/cupool-build").glob("**/CMakeFiles/*.dir")
        targets = {folder.stem for folder in folders}
        self.assertEqual(
            targets,
            {
                "cupool",
                "cupool-api",
                "cupool-cli",
                "cupool_core",
                "cupool_reader",
                "cupool_functions",
            },
        )

        self.shell("cmake --install build --prefix shipped")
        shipped = {path.name for path in (self.home / "shipped").rglob("*")}
        self.assertEqual(shipped, {"lib", "libcupool-api.so", "libcupool-api.so.1"})


if __name__ == "__main__":
    harness.main()
