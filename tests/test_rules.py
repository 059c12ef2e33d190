"""Shows that the tests can fail: switches off each RULE() of the debug library in turn, and expects
the test that guards the rule to notice.

A GPU runs only the rules that the simulated driver can't show.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

import harness
from harness import DEBUG_LIBRARY, DRIVER, LIBRARY, SOURCE


@dataclass
class Rule:
    name: str
    test: str
    driver: str = "sim"


def parity(name):
    return f"test_parity.Parity.test_{name}"


def resources(name):
    return f"test_resources.Resources.test_{name}"


CARVED = resources("a_carved_block_opens_at_its_own_bytes_and_only_under_cupool")
IN_ORDER = resources("a_free_on_a_stream_neither_blocks_nor_lets_a_block_out_early")
QUIET = parity("a_reused_block_is_quiet_before_others_can_reach_it")
RULES = [
    # Free is a barrier
    Rule("free_waits", parity("free_waits_for_a_non_blocking_stream")),
    Rule("free_waits_for_the_owner", parity("free_waits_for_the_owner_whatever_is_current")),
    Rule("a_cached_free_waits", parity("free_waits_for_a_non_blocking_stream")),
    Rule("a_shared_sync_began_later",
         parity("frees_from_many_threads_each_wait_for_their_own_work")),
    Rule("pending_blocks_wait", parity("free_waits_for_a_non_blocking_stream")),
    Rule("cached_blocks_wait", parity("a_block_freed_in_a_tight_loop_is_not_reused_early")),
    # Barriers
    Rule("reuse_follows_a_barrier", parity("a_reused_block_gets_no_write_of_its_last_owner")),
    Rule("a_barrier_covers_no_later_launch",
         parity("an_allocation_holds_back_nothing_that_running_work_waits_for")),
    Rule("a_barrier_needs_a_lone_context", QUIET),
    Rule("others_wait_for_barriers", QUIET),
    Rule("a_release_waits_for_barriers", parity("a_block_that_the_gpu_still_needs_does_not_decay")),
    # Splitting
    Rule("a_slab_earns_its_place", parity("a_neighbour_may_ask_for_a_large_block_at_once")),
    Rule("a_stream_merges_only_its_own_blocks",
         resources("a_stream_gets_no_neighbour_that_another_has_freed")),
    # Arrays
    Rule("an_array_serves_only_its_shape", parity("an_array_has_the_shape_that_was_asked_for")),
    Rule("a_destroyed_level_ends_reuse",
         parity("a_mipmapped_array_that_has_lost_a_level_is_not_reused")),
    # Entry points
    Rule("looked_up_functions_are_hooks", "test_hooks.Routes.test_get_proc_address"),
    Rule("the_pitch_is_the_drivers", parity("pitched_blocks_have_the_drivers_shape")),
    # dlsym
    Rule("dlsym_passes_other_names_on", "test_hooks.Lookups.test_dlsym_finds_what_it_would_have"),
    Rule("dlsym_finds_no_needless_hook", "test_hooks.Lookups.test_dlsym_finds_what_it_would_have"),
    # No CUDA
    Rule("nothing_starts_without_cuda",
         "test_hooks.Lookups.test_a_process_without_cuda_sees_nothing"),
    # Exit
    Rule("the_exit_is_noticed", parity("exit_handlers_may_free")),
    Rule("own_threads_block_signals", parity("signals_go_to_the_programs_threads")),
    # Teardown
    Rule("teardown_drops_the_blocks", parity("a_reset_takes_its_blocks"), "sim_old"),
    Rule("teardown_drops_the_blocks", parity("a_destroyed_context_takes_its_blocks"), "sim_old"),
    Rule("only_the_last_release_tears_down", parity("only_the_last_release_takes_the_blocks")),
    # Bad frees
    Rule("a_second_free_waits_for_a_release",
         parity("a_second_free_fails_while_the_block_is_on_its_way_back")),
    Rule("idle_blocks_can_not_be_freed", parity("bad_frees_fail_and_harm_nothing")),
    Rule("an_async_free_goes_to_the_driver", parity("async_and_plain_frees_mix")),
    Rule("slabs_can_not_be_unregistered",
         parity("pinned_memory_can_not_be_registered_or_unregistered")),
    # Starving the program
    Rule("calls_retry_after_a_flush", parity("every_call_gets_idle_memory_back")),
    Rule("per_thread_streams_retry_too", parity("every_call_gets_idle_memory_back")),
    Rule("a_flush_includes_thread_caches", parity("every_call_gets_idle_memory_back")),
    Rule("a_flush_includes_the_async_pool",
         parity("what_the_async_pool_keeps_goes_to_other_calls")),
    Rule("a_query_flushes_the_async_pool", parity("what_the_async_pool_keeps_counts_as_free")),
    Rule("idle_memory_counts_as_free", parity("idle_memory_counts_as_free")),
    Rule("a_query_is_prepared", parity("idle_managed_memory_counts_as_free")),
    # Starving neighbours
    Rule("the_scavenger_runs", parity("a_sleeping_program_gives_memory_back")),
    Rule("a_free_releases_what_is_overdue",
         parity("a_busy_program_gives_memory_back_in_its_frees")),
    Rule("headroom_is_kept", parity("a_sleeping_program_yields_to_a_growing_neighbour")),
    Rule("device_memory_goes_back_beside_work",
         parity("a_program_whose_gpu_never_rests_answers_its_neighbour")),
    Rule("a_shortage_stalls_launches",
         parity("a_busy_program_gives_pinned_memory_back_before_the_cgroup_ends_it")),
    Rule("memory_earns_its_place", parity("a_neighbour_may_ask_for_a_large_block_at_once")),
    Rule("neighbours_are_asked", parity("two_programs_take_turns_with_most_of_the_card")),
    Rule("the_cache_limit_holds", parity("a_cache_limit_leaves_room_for_a_neighbour")),
    Rule("cgroups_limit_host_memory", parity("idle_pinned_memory_respects_the_cgroup")),
    Rule("idle_moments_are_used", parity("a_program_that_launches_now_and_then_gives_memory_back")),
    # Rounding
    Rule("rounding_is_limited", parity("a_program_that_nearly_fills_the_card_fits")),
    Rule("fragmentation_is_limited", parity("small_survivors_do_not_fragment_the_card")),
    Rule("fragmentation_is_limited", parity("gaps_between_idle_blocks_do_not_fragment_the_card")),
    Rule("pending_blocks_fragment_too", parity("small_survivors_do_not_fragment_the_card")),
    Rule("huge_sizes_go_to_the_driver", parity("bad_arguments_get_the_drivers_errors")),
    Rule("sub_blocks_are_not_rounded", parity("pinned_sizes_do_not_double")),
    # IPC
    Rule("an_export_ends_reuse", parity("an_importer_reads_the_exported_bytes")),
    Rule("an_import_keeps_its_offset", CARVED),
    Rule("only_cupool_opens_a_sub_block", CARVED),
    # Streams
    Rule("other_streams_wait_for_the_event", IN_ORDER),
    Rule("a_stream_orders_only_the_gpu", IN_ORDER),
    Rule("streams_go_by_id", resources("each_threads_default_stream_is_its_own")),
    Rule("a_foreign_stream_orders_a_free",
         resources("a_stream_of_another_context_orders_a_free_too")),
    # Capture
    Rule("a_capture_bypasses_the_pools", parity("calls_in_a_capture_do_what_the_drivers_do")),
    Rule("a_capture_flushes_thread_caches", parity("calls_in_a_capture_do_what_the_drivers_do")),
    Rule("async_pool_calls_are_relaxed", parity("the_async_pool_decays_and_disturbs_no_capture")),
    Rule("a_decoy_stands_in_for_a_free", parity("a_free_in_a_relaxed_capture_still_waits")),
    Rule("a_capture_waits_for_frees", parity("a_capture_may_begin_as_other_threads_free"), "gpu"),
    Rule("no_wait_during_a_capture", parity("decay_does_not_disturb_a_capture")),
    Rule("own_calls_are_relaxed", parity("making_room_does_not_disturb_a_capture")),
    # Deadlock
    Rule("no_lock_is_held_in_a_wait", parity("a_waiting_free_holds_no_one_up")),
    Rule("a_miss_does_not_wait", parity("allocation_does_not_wait")),
    Rule("release_needs_an_idle_gpu", parity("decay_does_not_block_launches")),
    # State that sticks
    Rule("flags_have_their_own_pools", parity("pinned_flags_are_the_ones_asked_for")),
    Rule("advice_ends_reuse", parity("the_next_owner_sees_no_advice")),
    Rule("an_altered_slab_is_retired", parity("the_next_owner_sees_no_pointer_attribute")),
    # Identity
    Rule("a_range_has_the_requested_size", parity("a_block_is_what_was_asked_for")),
    Rule("sub_blocks_have_their_own_ids", parity("a_buffer_id_is_never_seen_twice")),
    Rule("attach_takes_the_requested_length", parity("attach_takes_the_requested_length")),
    # Sticky errors
    Rule("a_fault_fails_allocations", parity("a_kernel_fault_fails_every_later_call")),
    Rule("the_cache_checks_the_context", parity("a_kernel_fault_fails_every_later_call")),
    # Signal handlers and host functions
    Rule("an_interrupted_thread_takes_no_lock",
         "test_guest.Signals.test_exit_handlers_may_use_cuda_though_the_lock_is_held"),
    Rule("an_unseen_teardown_stops_the_threads",
         "test_guest.Signals.test_they_may_reset_though_a_block_was_being_reported"),
    Rule("a_kept_context_stops_the_threads",
         "test_guest.Signals.test_they_may_reset_though_a_free_was_waiting"),
    Rule("a_host_function_waits_for_no_one", parity("a_host_function_may_call_during_a_reset")),
    # Fork
    Rule("a_child_has_no_report_of_its_parents",
         "test_report.Destination.test_a_forked_child_writes_no_second_report"),
    Rule("a_child_starts_afresh", parity("a_child_finds_no_lock_held"), "gpu"),
    Rule("a_child_keeps_its_pages",
         parity("a_child_keeps_pinned_pages_that_the_parent_frees"), "gpu"),
    # Several GPUs
    Rule("free_waits_for_other_devices",
         parity("free_waits_for_other_devices_that_reach_the_block")),
    Rule("each_context_has_its_pools",
         parity("a_block_returns_only_to_its_own_context"), "sim_old"),
    Rule("release_needs_other_devices_idle",
         parity("releasing_shared_memory_does_not_wait_on_another_device")),
    # Zeroed memory
    Rule("blocks_are_filled", parity("large_blocks_start_as_zeros")),
    # Sanitizers
    Rule("pooling_can_be_switched_off",
         "test_runtime.Runtime.test_compute_sanitizer_sees_each_allocation", "gpu"),
]  # fmt: skip


def rules_in(library):
    return {name.decode() for name in re.findall(rb"rule:(\w+)\0", library.read_bytes())}


class Rules(harness.TestCase):
    def test_every_rule_has_a_test(self):
        self.assertEqual(rules_in(DEBUG_LIBRARY), {rule.name for rule in RULES})

    def test_a_release_build_has_no_switches(self):
        if LIBRARY == DEBUG_LIBRARY:
            self.skipTest("this is a debug build")
        self.assertEqual(rules_in(LIBRARY), set())
        self.assertNotIn(b"LIBCUPOOL_RULE_OFF", LIBRARY.read_bytes())

    def check(self, rule):
        if DRIVER != "gpu" and rule.driver == "gpu":
            self.skipTest("needs a GPU")
        env = os.environ | {
            "LIBCUPOOL_RULE_OFF": rule.name,
            "TEST_LIBRARY": str(DEBUG_LIBRARY),
            "TEST_DRIVER": DRIVER if DRIVER == "gpu" else rule.driver,
        }
        command = [sys.executable, "-B", "-m", "unittest", rule.test]
        run = subprocess.run(
            command, cwd=SOURCE / "tests", env=env, capture_output=True, text=True, check=False
        )
        self.assertRegex(run.stderr, r"FAILED \(failures=\d+\)", "the test did not notice")
        self.assertNotRegex(run.stderr, "the bare run failed|_FailedTest")


for each in RULES:
    if DRIVER != "gpu" or each.driver == "gpu":
        name = f"test_{each.name}_by_{each.test.split('.test_')[1]}"
        setattr(Rules, name, lambda self, rule=each: self.check(rule))

if __name__ == "__main__":
    harness.main()
