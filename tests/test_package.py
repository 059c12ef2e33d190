"""An installed library and a packaged one both work away from the checkout."""

import shutil
import subprocess

import harness
from harness import BUILD, SOURCE


def call(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class Package(harness.TestCase):
    def check(self, root):
        (library,) = root.rglob("libcupool.so")
        self.assertTrue(list(root.rglob("options.md")))
        dynamic = subprocess.check_output(["readelf", "--dynamic", library], text=True)
        self.assertNotIn(str(SOURCE), dynamic)
        run = harness.run_with_report(harness.scenario("known_calls"), preload=[library])
        self.assertEqual(run.pool("device")["hits"], 9)

    def test_cmake_install(self):
        root = self.folder()
        call("cmake", "--install", BUILD, "--prefix", root)
        self.check(root)

    def test_deb(self):
        if not shutil.which("dpkg-deb"):
            self.skipTest("needs dpkg")
        folder = self.folder()
        call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
        (package,) = folder.glob("cupool_*.deb")
        call("dpkg-deb", "--extract", package, folder / "root")
        self.check(folder / "root")


if __name__ == "__main__":
    harness.main()
