"""Runs each scenario of parity/ bare and under cupool, and compares what the two print.

On a GPU it also compares the bare run with one on the simulated driver, to keep that honest.
"""

import re
from dataclasses import dataclass, field

import harness
from harness import DRIVER, LIBRARY, PROGRAMS, SOURCE

SHORT_DECAY = {"CUPOOL_DECAY": "100ms"}
HALF_SECOND_DECAY = {"CUPOOL_DECAY": "500ms"}
NO_DECAY = {"CUPOOL_DECAY": "never"}
NO_HEADROOM = {"CUPOOL_HEADROOM": "0"}
SHARED_GPU = {"CUPOOL_CACHE_LIMIT": "5%", "CUPOOL_HEADROOM": "10%", "CUPOOL_DECAY": "1s"}
TWO_DEVICES = {"SIM_DEVICES": "2"}

GPU = ("gpu",)
SIMULATED = ("sim", "sim_old")


@dataclass
class Setup:
    env: dict = field(default_factory=dict)
    drivers: tuple = GPU + SIMULATED
    helpers: tuple = ()


# A scenario that isn't here runs everywhere, with the default settings.
SETUPS = {
    "a_block_returns_only_to_its_own_context": Setup(TWO_DEVICES),
    "a_busy_program_gives_memory_back_in_its_frees": Setup(HALF_SECOND_DECAY),
    # An old driver can't say when the GPU is idle without waiting.
    "a_busy_program_that_never_frees_yields_to_a_growing_neighbour": Setup(
        NO_DECAY, ("gpu", "sim")
    ),
    "a_child_finds_no_lock_held": Setup(harness.FOR_FORKS),
    "a_child_shares_pinned_pages_and_writes_no_report": Setup(harness.FOR_FORKS),
    "a_child_keeps_pinned_pages_that_the_parent_frees": Setup(drivers=GPU),
    "a_neighbour_may_ask_for_a_large_block_at_once": Setup(SHARED_GPU),
    "a_program_that_launches_now_and_then_gives_memory_back": Setup(HALF_SECOND_DECAY),
    "a_retain_may_race_with_the_last_release": Setup(drivers=SIMULATED),
    "allocation_does_not_wait_for_the_sake_of_rounding": Setup({"CUPOOL_DEVICE_LIMIT": "910M"}),
    "releasing_shared_memory_does_not_wait_on_another_device": Setup(
        TWO_DEVICES | SHORT_DECAY, ("sim",)
    ),
    "a_sleeping_program_gives_memory_back": Setup(HALF_SECOND_DECAY),
    "a_sleeping_program_yields_to_a_growing_neighbour": Setup(NO_DECAY),
    "an_idle_async_pool_yields": Setup(drivers=GPU),
    "contexts_go_while_blocks_decay": Setup({"CUPOOL_DECAY": "0"}),
    "decay_does_not_block_launches": Setup(SHORT_DECAY),
    "decay_does_not_disturb_a_capture": Setup(SHORT_DECAY),
    "every_call_gets_idle_memory_back": Setup(NO_HEADROOM),
    "free_waits_for_other_devices_that_reach_the_block": Setup(TWO_DEVICES, SIMULATED),
    "idle_managed_memory_counts_as_free": Setup(drivers=("gpu", "sim")),
    "idle_pinned_memory_respects_the_cgroup": Setup(NO_DECAY, helpers=("libfake_cgroup.so",)),
    "large_blocks_start_as_zeros": Setup({"CUPOOL_FILL": "zero"}),
    "memory_outlives_a_green_context": Setup(drivers=GPU),
    "only_the_last_detach_takes_the_blocks": Setup(drivers=GPU),
    "two_busy_programs_share_a_card": Setup(SHARED_GPU),
}

NAMES = [
    name
    for path in sorted((SOURCE / "tests/parity").glob("*.c"))
    for name in re.findall(r"^SCENARIO\((\w+)\)", path.read_text(), re.MULTILINE)
    if not name.startswith("neighbour_")
]
assert set(SETUPS) <= set(NAMES)


class Parity(harness.TestCase):
    def compare(self, name):
        setup = SETUPS.get(name, Setup())
        if DRIVER not in setup.drivers:
            self.skipTest(f"runs on {' and '.join(setup.drivers)}")
        command = harness.scenario(name)
        helpers = [PROGRAMS / helper for helper in setup.helpers]
        env = setup.env | {"CUPOOL_STATS": "off", "FAKE_CGROUP": str(self.folder())}
        bare = harness.run(command, preload=helpers, env=env)
        if bare.status == 2:
            self.skipTest("needs newer CUDA headers")
        self.assert_same(bare, harness.run(command, preload=[LIBRARY, *helpers], env=env))
        if DRIVER == "gpu" and "sim" in setup.drivers:
            simulated = harness.run(command, preload=helpers, env=env, driver="sim")
            self.assertEqual(bare.out, simulated.out, "the simulated driver differs from this one")


for scenario_name in NAMES:
    setattr(Parity, f"test_{scenario_name}", lambda self, name=scenario_name: self.compare(name))

if __name__ == "__main__":
    harness.main()
