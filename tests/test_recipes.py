"""The code blocks of docs/launchers.md, under the real launchers and on the simulated driver.

tests/recipes/install installs the launchers. The tests run in namespaces of their own, where no
other host can be reached, no port is taken, and every process ends with them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import harness
from harness import BUILD, PROGRAMS, SOURCE
from manual import Page, replaced

MANUAL = Page("launchers.md")
FIXTURES = SOURCE / "tests/recipes"
PATH = f"{SOURCE}/build/launchers/bin:{os.environ['PATH']}:/usr/sbin"
# The command as pip installs it.
SCRIPT = f"#!{sys.executable}\nfrom cupool.__main__ import main\nmain()\n"
MIB = 1 << 20
TIMEOUT = 180

UNSHARE = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
# Slurm and Open MPI need an interface besides the loopback one, though it leads nowhere. The shell
# stays as process 1, to reap the daemons' orphans.
INSIDE = """set -e
ip link set lo up
ip link add own type veth peer name other
ip address add 10.0.0.1/32 dev own
ip link set own up
ip link set other up
hostname localhost
TEST_ISOLATED=1 "$@"
exit"""


def figures(rank, share, final=True):
    """What launched.c and work.py do for a share."""
    return (rank, final, 10 * share + 1, share * MIB)


BOTH_RANKS = [figures(0, 1), figures(1, 2)]
BOTH_KILLED = [figures(0, 1, final=False), figures(1, 2, final=False)]


class Recipe(harness.TestCase):
    needs = ()

    def setUp(self):
        for program in self.needs:
            if not shutil.which(program, path=PATH):
                self.skipTest(f"needs {program}; run tests/recipes/install")
        self.home = self.folder()
        shutil.copy(PROGRAMS / "recipes/launched", self.home / "app")
        shutil.copy(FIXTURES / "work.py", self.home)
        command = self.folder() / "cupool"
        command.write_text(SCRIPT)
        command.chmod(0o755)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{command.parent}:{PATH}",
            "TMPDIR": str(self.folder()),
            "LD_LIBRARY_PATH": str(PROGRAMS / "sim"),
            "PYTHONPATH": str(BUILD / "module"),
        }

    def shell(self, script, *arguments, **env):
        done = subprocess.run(
            ["bash", "-ec", script, "bash", *arguments],
            cwd=self.home,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        self.assertEqual(done.returncode, 0, f"{script}\n{done.stdout}{done.stderr}")
        return done

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.1)

    def reported(self, pattern):
        reports = (json.loads(path.read_text()) for path in self.home.glob(f"{pattern}.json"))
        return sorted(
            (report["rank"], report["final"], pool["allocations"], pool["live_bytes"])
            for report in reports
            for pool in report["pools"]
        )

    def check_files(self, pattern, expected):
        """There is a report and a trace for each expected process, and for no other."""
        self.assertEqual(self.reported(pattern), sorted(expected))
        reports = sorted(self.home.glob(f"{pattern}.json"))
        traces = sorted(self.home.glob(f"{pattern}.trace"))
        self.assertEqual(len(reports), len(expected))
        self.assertEqual(traces, [report.with_suffix(".trace") for report in reports])
        for trace in traces:
            report = json.loads(trace.with_suffix(".json").read_text())
            text = self.shell('cupool report "$1"', trace).stdout
            self.assertRegex(text, rf"\(pid {report['pid']}\b")
            self.assertRegex(text, rf"\n  device 0 +{report['pools'][0]['allocations']} ")
            self.assertEqual("is cut short" in text, not report["final"], text)

    def check_both_ranks(self, done, pattern="job-*"):
        self.check_files(pattern, BOTH_RANKS)
        self.assertRegex(done.stdout, r"\n  allocations +11 +16 +21  rank 1, device 0\n")
        self.assertNotIn("cupool:", done.stderr)


class Slurm(Recipe):
    needs = ("munged", "slurmctld", "slurmd", "srun")

    def setUp(self):
        super().setUp()
        cluster = self.folder()
        settings = (FIXTURES / "slurm.conf").read_text().format(folder=cluster)
        (cluster / "slurm.conf").write_text(settings)
        # slurmd loads a plugin for cgroups even so, and that of version 2 needs systemd.
        (cluster / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (cluster / "munge.key").write_bytes(os.urandom(128))
        (cluster / "munge.key").chmod(0o600)
        # munged refuses a socket that not every user can reach.
        cluster.chmod(0o755)
        self.env["SLURM_CONF"] = str(cluster / "slurm.conf")

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self.start("munged", "-F", *(f"--{f}={cluster}/munge.{end}" for f, end in files.items()))
        self.wait_until((cluster / "munge.pid").exists)
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D")
        self.wait_until(lambda: self.shell("sinfo -h -o %T || true").stdout == "idle\n")
        self.addCleanup(self.cancel_jobs)

    def start(self, *command):
        daemon = subprocess.Popen(command, env=self.env)
        self.addCleanup(daemon.wait)
        self.addCleanup(daemon.kill)

    def cancel_jobs(self):
        self.shell("scancel --user root")
        self.wait_until(lambda: self.shell("squeue -h").stdout == "")

    def test_srun(self):
        done = self.shell(MANUAL.block_with("srun -n 2 cupool"))
        self.check_both_ranks(done)
        self.assertIn("rank 1", (self.home / "job.html").read_text())
        (shown,) = re.findall(r"^```\n(2 reports.*?)  \.\.\.", MANUAL.text, re.M | re.S)
        self.assertIn(shown, done.stdout)

    def test_sbatch(self):
        (self.home / "job.sh").write_text(MANUAL.block_with("#SBATCH"))
        self.check_both_ranks(self.shell(MANUAL.block_with("sbatch --parsable")), "cupool-1/*")

    def test_a_cancelled_job_leaves_its_latest_figures(self):
        (self.home / "job.sh").write_text(MANUAL.block_with("#SBATCH"))
        self.shell("sbatch job.sh", APP_WAITS="1")
        self.wait_until(lambda: self.reported("cupool-1/*") == BOTH_KILLED)
        self.cancel_jobs()
        self.check_files("cupool-1/*", BOTH_KILLED)
        together = self.shell("cupool report cupool-1/*.json").stdout
        self.assertIn("In 2 of them the process was still running", together)


class Torchrun(Recipe):
    needs = ("torchrun",)

    def setUp(self):
        super().setUp()
        shutil.copy(FIXTURES / "train.py", self.home)
        self.recipe = MANUAL.block_with("torchrun --standalone")

    def restart(self):
        recipe = replaced(self.recipe, "--standalone", "--standalone --max-restarts 1")
        return self.shell(recipe, TRAIN_FAILS="1")

    def test_two_ranks(self):
        self.check_both_ranks(self.shell(self.recipe))

    def test_a_restart_keeps_the_files_of_the_attempt_that_failed(self):
        self.restart()
        self.check_files("job-*", [figures(0, 1, final=False), figures(1, 2), *BOTH_RANKS])

    def test_a_handler_for_sigterm_brings_the_final_report(self):
        train = self.home / "train.py"
        train.write_text(MANUAL.block_with("signal.SIGTERM") + train.read_text())
        self.restart()
        self.check_files("job-*", 2 * BOTH_RANKS)


class OpenMpi(Recipe):
    needs = ("mpirun",)

    def test_two_ranks(self):
        done = self.shell(
            MANUAL.block_with("mpirun -n 2"),
            APP_USES_MPI="1",
            OMPI_ALLOW_RUN_AS_ROOT="1",
            OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
            OMPI_MCA_rmaps_base_oversubscribe="1",
            OMPI_MCA_plm_rsh_agent="false",
            # As in a batch script, where every rank inherits it.
            SLURM_PROCID="0",
        )
        self.check_both_ranks(done)


class Jupyter(Recipe):
    needs = ("jupyter-kernel",)

    def setUp(self):
        super().setUp()
        self.shell(MANUAL.block_with("ipykernel install"))

    def notebook(self, *steps):
        done = self.shell('python "$@"', FIXTURES / "run_cells.py", *steps)
        return json.loads(done.stdout.splitlines()[-1])

    def test_figures_while_it_runs_and_after_a_restart_and_a_slow_shutdown(self):
        self.shell(MANUAL.block_with("shutdown_wait_time"))
        _, stats, running, _ = self.notebook(
            "from work import work; work(1)",
            MANUAL.block_with("cupool.stats()"),
            MANUAL.block_with("%%sh"),
            "restart",
            "from work import work; work(2); import atexit, time; atexit.register(time.sleep, 3)",
        )
        self.assertRegex(stats, r"live_bytes=1 MiB, .* allocations=11,")
        self.assertRegex(
            running, r"trace stops\n.*\n  device 0  1.0 MiB +1  allocate at \S*work.py"
        )
        self.check_files("kernel-*", [figures(None, 1), figures(None, 2)])
        together = self.shell(MANUAL.block_with("report kernel-*")).stdout
        self.assertRegex(together, r"\n  allocations +11 +16 +21  pid \d+, device 0\n")

    def test_a_kernel_that_is_killed_at_shutdown_leaves_its_latest_figures(self):
        self.notebook(
            "from work import work; work(1); import atexit, time; atexit.register(time.sleep, 600)",
            """import os
path = f"kernel-{os.getpid()}.json"
while not os.path.exists(path) or '"allocations": 11' not in open(path).read():
    time.sleep(0.05)""",
        )
        self.check_files("kernel-*", [figures(None, 1, final=False)])


class Containers(Recipe):
    """No container is started. This is only what their recipes rely on."""

    def test_the_preload_works_as_a_single_file(self):
        self.shell(
            """cp "$(cupool run printenv LD_PRELOAD)" .
            LD_PRELOAD=$PWD/libcupool.so CUPOOL_STATS=job.json CUPOOL_TRACE=job.trace ./app"""
        )
        self.check_files("job", [figures(None, 1)])


def isolate():
    try:
        subprocess.run(
            [*UNSHARE, "ip", "link"], check=True, capture_output=True, env={"PATH": PATH}
        )
    except (OSError, subprocess.CalledProcessError):
        print("skipped: needs root, unshare and ip, to keep the launchers in namespaces")
        sys.exit(harness.SKIPPED)
    command = [*UNSHARE, "sh", "-c", INSIDE, "sh", sys.executable, "-B", *sys.argv]
    os.execvpe(command[0], command, os.environ | {"PATH": PATH})


if __name__ == "__main__":
    if "TEST_ISOLATED" not in os.environ:
        isolate()
    harness.main()
