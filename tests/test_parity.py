"""Runs each scenario of parity/ bare and under cupool, and compares what the two print.

Under cupool it runs once in each of its modes. On a GPU it also compares the bare run with one on the simulated driver, to keep that honest.
"""

import re
from dataclasses import dataclass, field, replace

import harness
from harness import DRIVER, LIBRARY, PROGRAMS

SHORT_DECAY = {"CUPOOL_DECAY": "100ms"}
HALF_SECOND_DECAY = {"CUPOOL_DECAY": "500ms"}
NO_DECAY = {"CUPOOL_DECAY": "never"}
NO_HEADROOM = {"CUPOOL_HEADROOM": "0"}
# By default, a large block that is freed once goes back, and leaves a scenario nothing to test.
KEEPS_ALL = {"CUPOOL_DECAY": "10s"}
TWO_DEVICES = {"SIM_DEVICES": "2"}
# A child gets a copy of registered pages.
DRIVER_PINS = {"CUPOOL_PIN": "driver"}

GPU = ("gpu",)
SIMULATED = ("sim", "sim_old")


# Enough pairs that a block which has been warmed comes from the thread cache.
THREAD_CACHED = {"TEST_WARM_PAIRS": "40"}
DEFERRED = {"CUPOOL_FREE": "deferred"}
MODES = {
    "default": {},
    "cached": THREAD_CACHED,
    "deferred": DEFERRED | {"CUPOOL_PIN": "register"},
    "deferred cached": DEFERRED | THREAD_CACHED,
    "carved": {"CUPOOL_DEVICE_INITIAL": "64M"},
    "fast": {"CUPOOL_MODE": "fast"},
}
# Only for scenarios that name them. With a limit there are no barriers, so far more may be pending.
EXTRA_MODES = {"deferred by events": MODES["deferred"] | {"CUPOOL_DEFER_LIMIT": "1G"}}
DEFERRING = ("deferred", "deferred cached", "deferred by events", "fast")
# Mostly for scenarios that show what docs/options.md says carving gives up.
NOT_CARVED = tuple(mode for mode in MODES if mode not in ("carved", "fast"))
NOT_SPLIT = tuple(mode for mode in MODES if mode != "fast")
# For scenarios that take seconds.
ONE_MODE = ("default",)
TWO_MODES = ("default", "deferred")
THREE_MODES = (*TWO_MODES, "fast")


# All that a deferred free may change: it is no barrier.
GIVEN_UP = re.compile(r"work finished \d")


@dataclass
class Setup:
    env: dict = field(default_factory=dict)
    drivers: tuple = GPU + SIMULATED
    helpers: tuple = ()
    modes: tuple = tuple(MODES)
    timeout: int = 120


# A scenario that isn't here runs everywhere, with the default settings.
SETUPS = {
    "a_block_returns_only_to_its_own_context": Setup(TWO_DEVICES),
    # Its frees are what paces it.
    "a_busy_program_gives_memory_back_in_its_frees": Setup(
        HALF_SECOND_DECAY | {"CUPOOL_DEFER_LIMIT": "0"}, modes=TWO_MODES
    ),
    "a_busy_program_that_never_frees_yields_to_a_growing_neighbour": Setup(
        NO_DECAY, modes=ONE_MODE
    ),
    # A carved block is slow to free during a capture, and this would take minutes.
    "a_capture_may_begin_as_other_threads_free": Setup(modes=NOT_CARVED),
    "a_child_finds_no_lock_held": Setup(harness.FOR_FORKS),
    "a_child_shares_pinned_pages_and_writes_no_report": Setup(harness.FOR_FORKS | DRIVER_PINS),
    "a_child_keeps_pinned_pages_that_the_parent_frees": Setup(DRIVER_PINS, GPU),
    # A deferred free comes back before the kernel has faulted.
    "a_kernel_fault_fails_every_later_call": Setup(modes=("default", "cached")),
    "a_host_function_may_call_during_a_reset": Setup(modes=TWO_MODES, timeout=20),
    "a_neighbour_may_ask_for_a_large_block_at_once": Setup(modes=THREE_MODES),
    "a_cache_limit_leaves_room_for_a_neighbour": Setup(
        {"CUPOOL_CACHE_LIMIT": "5%"}, modes=TWO_MODES
    ),
    "a_sleeping_program_answers_its_neighbour": Setup(NO_DECAY, modes=THREE_MODES),
    "a_program_whose_gpu_never_rests_answers_its_neighbour": Setup(NO_DECAY, modes=TWO_MODES),
    "two_programs_take_turns_with_most_of_the_card": Setup(modes=(*TWO_MODES, "cached")),
    "four_programs_share_most_of_the_card": Setup(modes=ONE_MODE),
    # An old driver can't say when the GPU is idle without waiting.
    "a_busy_program_gives_pinned_memory_back_before_the_cgroup_ends_it": Setup(
        NO_DECAY, ("gpu", "sim"), ("libfake_cgroup.so",), ONE_MODE
    ),
    "a_program_that_launches_now_and_then_gives_memory_back": Setup(
        HALF_SECOND_DECAY, modes=ONE_MODE
    ),
    "a_retain_may_race_with_the_last_release": Setup(drivers=SIMULATED),
    "allocation_does_not_wait_for_the_sake_of_rounding": Setup(
        {"CUPOOL_DEVICE_LIMIT": "910M"} | KEEPS_ALL, modes=NOT_CARVED
    ),
    "an_importer_reads_the_exported_bytes": Setup(modes=NOT_CARVED),
    "the_next_owner_sees_no_pointer_attribute": Setup(modes=NOT_CARVED),
    "releasing_shared_memory_does_not_wait_on_another_device": Setup(
        TWO_DEVICES | SHORT_DECAY, ("sim",)
    ),
    "a_sleeping_program_gives_memory_back": Setup(HALF_SECOND_DECAY, modes=TWO_MODES),
    "a_sleeping_program_yields_to_a_growing_neighbour": Setup(NO_DECAY, modes=TWO_MODES),
    "a_free_leaves_a_recapture_whole": Setup(drivers=("sim",)),
    "a_block_that_the_gpu_still_needs_does_not_decay": Setup(SHORT_DECAY, modes=THREE_MODES),
    "an_idle_array_counts_as_free_and_makes_way": Setup(NO_HEADROOM | KEEPS_ALL, modes=TWO_MODES),
    "small_idle_arrays_count_as_free_too": Setup(KEEPS_ALL, modes=TWO_MODES),
    "a_program_that_nearly_fills_the_card_fits": Setup(modes=NOT_SPLIT),
    "small_survivors_do_not_fragment_the_card": Setup(modes=(*NOT_SPLIT, "deferred by events")),
    "a_large_pinned_block_is_like_any_other": Setup(
        harness.FOR_FORKS, helpers=("libmany_processors.so",), modes=ONE_MODE
    ),
    "an_array_can_not_be_destroyed_twice": Setup(drivers=SIMULATED),
    "an_idle_async_pool_yields": Setup(drivers=GPU),
    "contexts_go_while_blocks_decay": Setup({"CUPOOL_DECAY": "0"}),
    "decay_does_not_block_launches": Setup(SHORT_DECAY, modes=TWO_MODES),
    "decay_does_not_disturb_a_capture": Setup(SHORT_DECAY, modes=TWO_MODES),
    # A deferred free in the thread cache reports no error.
    "destructors_get_the_drivers_answer": Setup(modes=(*TWO_MODES, "cached")),
    "every_call_gets_idle_memory_back": Setup(NO_HEADROOM | KEEPS_ALL),
    "free_waits_for_other_devices_that_reach_the_block": Setup(TWO_DEVICES, SIMULATED),
    "idle_managed_memory_counts_as_free": Setup(KEEPS_ALL, ("gpu", "sim")),
    "idle_memory_counts_as_free": Setup(KEEPS_ALL),
    "allocation_does_not_wait": Setup(KEEPS_ALL),
    "making_room_does_not_disturb_a_capture": Setup(KEEPS_ALL),
    "idle_pinned_memory_respects_the_cgroup": Setup(
        NO_DECAY, helpers=("libfake_cgroup.so",), modes=TWO_MODES
    ),
    "large_blocks_start_as_zeros": Setup({"CUPOOL_FILL": "zero"}),
    "memory_outlives_a_green_context": Setup(drivers=GPU),
    "only_the_last_detach_takes_the_blocks": Setup(drivers=GPU),
    "the_async_pool_decays_and_disturbs_no_capture": Setup(SHORT_DECAY, modes=ONE_MODE),
    "what_the_async_pool_keeps_goes_to_other_calls": Setup(NO_HEADROOM, modes=ONE_MODE),
    "a_handles_memory_lasts_while_it_is_mapped_or_retained": Setup(modes=ONE_MODE),
    "a_handle_can_be_imported_here_and_elsewhere": Setup(modes=ONE_MODE),
    "a_reset_ends_a_registration_and_leaves_a_handle": Setup(modes=ONE_MODE),
    "counting_graph_memory_disturbs_no_capture": Setup(modes=ONE_MODE),
    "reading_a_created_pool_disturbs_no_capture": Setup(modes=ONE_MODE),
    "arrays_that_are_not_pooled_come_and_go": Setup(modes=TWO_MODES),
    "two_busy_programs_share_a_card": Setup(modes=ONE_MODE),
}

NAMES = harness.scenario_names("parity")
assert set(SETUPS) <= set(NAMES)


class Parity(harness.TestCase):
    def assert_same_in(self, mode, *runs):
        if mode in DEFERRING:
            runs = [replace(run, out=GIVEN_UP.sub("", run.out)) for run in runs]
        self.assert_same(*(replace(run, out=f"in mode {mode}\n{run.out}") for run in runs))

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
        for mode in setup.modes:
            if DRIVER != "sim_old" or mode not in DEFERRING:
                pooled = harness.run(
                    command,
                    preload=[LIBRARY, *helpers],
                    env=(MODES | EXTRA_MODES)[mode] | env,
                    timeout=setup.timeout,
                )
                self.assert_same_in(mode, bare, pooled)
        if DRIVER == "gpu" and "sim" in setup.drivers:
            simulated = harness.run(command, preload=helpers, env=env, driver="sim")
            self.assertEqual(bare.out, simulated.out, "the simulated driver differs from this one")


for scenario_name in NAMES:
    setattr(Parity, f"test_{scenario_name}", lambda self, name=scenario_name: self.compare(name))

if __name__ == "__main__":
    harness.main()
