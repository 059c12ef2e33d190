"""Shows that the parity suite can fail: switches one rule off at a time, in a copy of the source,
and expects the test that guards the rule to notice.

A GPU runs only the rules that the simulated driver can't show.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import BUILD, DRIVER, SOURCE


@dataclass
class Rule:
    hazard: str
    file: str
    on: str
    off: str
    test: str
    driver: str = "sim"


def parity(name):
    return f"test_parity.Parity.test_{name}"


def resources(name):
    return f"test_resources.Resources.test_{name}"


CARVED = resources("a_carved_block_opens_at_its_own_bytes_and_only_under_cupool")
IN_ORDER = resources("a_free_on_a_stream_neither_blocks_nor_lets_a_block_out_early")
NO_WAIT = "CUresult result = fences_sync(&user->fences, user->handle);"
RETRY = "return WITH_IDLE_MEMORY(forward(call));"
RULES = [
    Rule("free is a barrier", "heap/free.c", NO_WAIT, "CUresult result = 0;",
         parity("free_waits_for_a_non_blocking_stream")),
    Rule("free is a barrier", "driver/context.c", "&& handle == context)", "&& handle)",
         parity("free_waits_for_the_owner_whatever_is_current")),
    Rule("free is a barrier", "heap/shortcut.c", ": driver_wait(context->handle);", ": 0;",
         parity("free_waits_for_a_non_blocking_stream")),
    Rule("free is a barrier", "heap/fences.c", "uint64_t fence = fences_next(fences);", "uint64_t fence = fences->passed;",
         parity("frees_from_many_threads_each_wait_for_their_own_work")),
    Rule("free is a barrier", "heap/waiting.c", "&& fence_of(pool->waiting) <= passed", "",
         parity("free_waits_for_a_non_blocking_stream")),
    Rule("free is a barrier", "heap/shortcut.c", "lanes_shelve(lane, loan, fence);", "lanes_shelve(lane, loan, 0);",
         parity("a_block_freed_in_a_tight_loop_is_not_reused_early")),
    Rule("entry points", "hook/entry.c", "*function = route_to_hook(*function);", ";",
         "test_hooks.Routes.test_get_proc_address"),
    Rule("entry points", "hook/memory.c", "size_t alignment = driver_pitch_alignment();",
         "size_t alignment = 256;", parity("pitched_blocks_have_the_drivers_shape")),
    Rule("dlsym", "hook/dlsym.c", "is_cupools(name) ? prefer_own : next;", "0 ? next : look_in_library;",
         "test_hooks.Lookups.test_dlsym_finds_what_it_would_have"),
    Rule("dlsym", "hook/dlsym.c", "only_cupool ? look_past_cupool : next", "next",
         "test_hooks.Lookups.test_dlsym_finds_what_it_would_have"),
    Rule("no CUDA", "hook/lifetime.c", "loaded_at = read_clock(CLOCK_REALTIME);", "lifetime_start();",
         "test_hooks.Lookups.test_a_process_without_cuda_sees_nothing"),
    Rule("exit", "heap/heap.c", "heap.exiting = true; janitor_stop();", "",
         parity("exit_handlers_may_free")),
    Rule("exit", "os/thread.c", "sigfillset(&all);", "sigemptyset(&all);",
         parity("signals_go_to_the_programs_threads")),
    Rule("teardown", "heap/teardown.c", "if (context && gone) {", "if (0) {",
         parity("a_reset_takes_its_blocks"), "sim_old"),
    Rule("teardown", "heap/teardown.c", "if (context && gone) {", "if (0) {",
         parity("a_destroyed_context_takes_its_blocks"), "sim_old"),
    Rule("teardown", "heap/teardown.c", "(!is_release || !driver_primary_is_active(ordinal))", "true",
         parity("only_the_last_release_takes_the_blocks")),
    Rule("bad frees", "heap/free.c", "async.size == 0 && index_around(address) ? DRIVER_FOREIGN_ADDRESS : address", "address",
         parity("bad_frees_fail_and_harm_nothing")),
    Rule("bad frees", "heap/free.c", "if (request->async || ", "if (",
         parity("async_and_plain_frees_mix")),
    Rule("starving the program", "hook/rules.c", RETRY, "return forward(call);",
         parity("every_call_gets_idle_memory_back")),
    Rule("starving the program", "hook/rules.c", RETRY,
         f"if (call->words[0] == (word)CU_STREAM_PER_THREAD) return forward(call); {RETRY}",
         parity("every_call_gets_idle_memory_back")),
    Rule("starving the program", "heap/reclaim.c", "for (;;) { lanes_recall();", "for (;;) {",
         parity("every_call_gets_idle_memory_back")),
    Rule("starving the program", "heap/reclaim.c", "async_pool_flush(device);", "",
         parity("what_the_async_pool_keeps_goes_to_other_calls")),
    Rule("starving the program", "heap/identity.c", "async_pool_flush(device);", ";",
         parity("what_the_async_pool_keeps_counts_as_free")),
    Rule("starving the program", "heap/identity.c", "budget_reclaimable(account) +", "",
         parity("idle_memory_counts_as_free")),
    Rule("starving the program", "hook/identity.c", "heap_settle();", "",
         parity("idle_managed_memory_counts_as_free")),
    Rule("starving neighbours", "heap/janitor.c", "if (heap.exiting || (heap.options->decay", "if (true || (heap.options->decay",
         parity("a_sleeping_program_gives_memory_back")),
    Rule("starving neighbours", "heap/free.c", "pool->context->overdue || budget_has_surplus", "budget_has_surplus",
         parity("a_busy_program_gives_memory_back_in_its_frees")),
    Rule("starving neighbours", "heap/upstream.c", "excess(account->headroom, free_bytes)", "0",
         parity("a_sleeping_program_yields_to_a_growing_neighbour")),
    Rule("starving neighbours", "heap/janitor.c", "if (pool->account->shortage > 0 &&", "if (false &&",
         parity("a_busy_program_that_never_frees_yields_to_a_growing_neighbour")),
    Rule("starving neighbours", "heap/budget.c", "|| spare > account->cache_limit", "",
         parity("a_neighbour_may_ask_for_a_large_block_at_once")),
    Rule("starving neighbours", "os/host_memory.c", "apply_cgroups(&memory);", "",
         parity("idle_pinned_memory_respects_the_cgroup")),
    Rule("starving neighbours", "heap/janitor.c", "pool->ticks_overdue > TICKS_OF_GRACE", "false",
         parity("a_program_that_launches_now_and_then_gives_memory_back")),
    Rule("rounding", "heap/budget.c", "return charge == 0 ||", "return true ||",
         parity("a_program_that_nearly_fills_the_card_fits")),
    Rule("rounding", "heap/budget.c", "return stranded(account, more) <=", "return 0 <=",
         parity("small_survivors_do_not_strand_the_card")),
    Rule("rounding", "heap/budget.c", "return stranded(account, more) <=", "return 0 <=",
         parity("gaps_between_idle_blocks_do_not_strand_the_card")),
    Rule("rounding", "heap/free.c", "pool->waiting_in_chunks > 0", "false",
         parity("small_survivors_do_not_strand_the_card")),
    Rule("rounding", "heap/allocate.c", "|| size >= POOL_SIZE_LIMIT", "",
         parity("bad_arguments_get_the_drivers_errors")),
    Rule("rounding", "heap/slabs.c", "return round_up(requested, DRIVER_GRAIN);",
         "return (size_t)2 << (63 - __builtin_clzl(requested));", parity("pinned_sizes_do_not_double")),
    Rule("IPC", "hook/ipc.c", "INTENT_ALTER", "INTENT_READ",
         parity("an_importer_reads_the_exported_bytes")),
    Rule("IPC", "hook/ipc.c", ".address = *out + offset", ".address = *out", CARVED),
    Rule("IPC", "hook/ipc.c", "(char)~handle->reserved[i]", "handle->reserved[i]", CARVED),
    Rule("streams", "heap/streams.c", "bool passed = driver_has_passed(event);", "bool passed = true;", IN_ORDER),
    Rule("streams", "heap/allocate.c", "stream && pool->kind == KIND_DEVICE &&", "stream &&", IN_ORDER),
    Rule("streams", "driver/streams.c", "stream->id = id;", "stream->id = (uintptr_t)handle;",
         resources("each_threads_default_stream_is_its_own")),
    Rule("streams", "heap/streams.c", "driver_follow_foreign(stream);", "0;",
         resources("a_stream_of_another_context_orders_a_free_too")),
    Rule("capture", "heap/allocate.c", "captures_active() ? BYPASS_CAPTURE : BYPASS_NONE", "BYPASS_NONE",
         parity("calls_in_a_capture_do_what_the_drivers_do")),
    Rule("capture", "heap/captures.c", "lanes_recall();", "",
         parity("calls_in_a_capture_do_what_the_drivers_do")),
    Rule("capture", "driver/async_pool.c", "mode = CU_STREAM_CAPTURE_MODE_RELAXED;", "mode = 0;",
         parity("the_async_pool_decays_and_disturbs_no_capture")),
    Rule("bad frees", "hook/memory.c", "return heap_has_registered((uintptr_t)pointer) ?", "return false ?",
         parity("pinned_memory_can_not_be_registered_or_unregistered")),
    Rule("capture", "heap/free.c", "driver_free_decoy(piece->pool->context->handle)", "0",
         parity("a_free_in_a_relaxed_capture_still_waits")),
    Rule("capture", "heap/captures.c", "while (heap.waiting > 0 &&", "while (false &&",
         parity("a_capture_may_begin_as_other_threads_free"), "gpu"),
    Rule("capture", "heap/captures.c", "if (captures_active()) return false;", "",
         parity("decay_does_not_disturb_a_capture")),
    Rule("capture", "driver/context.c", "{.callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED}", "{0}",
         parity("making_room_does_not_disturb_a_capture")),
    Rule("deadlock", "heap/free.c", NO_WAIT, f"heap_lock(); {NO_WAIT} heap_unlock();",
         parity("a_waiting_free_holds_no_one_up")),
    Rule("deadlock", "heap/allocate.c", "account->stats.bypassed[reason]++; CUresult result",
         "heap_unlock(); heap_squeeze(); heap_unsqueeze(); heap_lock(); CUresult result",
         parity("allocation_does_not_wait")),
    Rule("deadlock", "heap/launches.c", "driver_activity(user->handle);", "ACTIVITY_IDLE;",
         parity("decay_does_not_block_launches")),
    Rule("state that sticks", "heap/contexts.c", "&& pool->flags == flags", "",
         parity("pinned_flags_are_the_ones_asked_for")),
    Rule("state that sticks", "hook/rules.c", "forward_address(call, 0, INTENT_ALTER)", "forward(call)",
         parity("the_next_owner_sees_no_advice")),
    Rule("state that sticks", "heap/identity.c", "slabs_retire(held);", ";",
         parity("the_next_owner_sees_no_pointer_attribute")),
    Rule("identity", "hook/identity.c", "*size = extent.size;", ";",
         parity("a_block_is_what_was_asked_for")),
    Rule("identity", "heap/identity.c", "PIECE_ID_BASE + block->serial", "0",
         parity("a_buffer_id_is_never_seen_twice")),
    Rule("identity", "hook/rules.c", "*length = extent.held;", ";",
         parity("attach_takes_the_requested_length")),
    Rule("sticky errors", "driver/context.c", "result = REAL(cuCtxGetId)(NULL, &id)", "result = REAL(cuCtxGetId)(current->handle, &id)",
         parity("a_kernel_fault_fails_every_later_call")),
    Rule("sticky errors", "heap/shortcut.c", "&& key == lane->context_key", "",
         parity("a_kernel_fault_fails_every_later_call")),
    Rule("fork", "hook/lifetime.c", "reached_cuda = false;", "",
         "test_report.Destination.test_a_forked_child_writes_no_second_report"),
    Rule("fork", "heap/heap.c", "set_up(heap.options, heap.pinned.memory);", "",
         parity("a_child_finds_no_lock_held"), "gpu"),
    Rule("fork", "heap/slabs.c", "piece->serial > heap.last_serial_before_fork", "true",
         parity("a_child_keeps_pinned_pages_that_the_parent_frees"), "gpu"),
    Rule("several GPUs", "heap/contexts.c", "return !heap.devices->next ||", "return true ||",
         parity("free_waits_for_other_devices_that_reach_the_block")),
    Rule("several GPUs", "heap/contexts.c", "LL_SEARCH_SCALAR(heap.contexts, context, handle, handle);",
         "context = heap.contexts;", parity("a_block_returns_only_to_its_own_context"), "sim_old"),
    Rule("several GPUs", "heap/launches.c", "contexts_visit_users(pool, idle)", "idle(pool->context, (void *)pool)",
         parity("releasing_shared_memory_does_not_wait_on_another_device")),
    Rule("zeroed memory", "heap/allocate.c", "&& heap.options->fill != FILL_NONE", "&& false",
         parity("large_blocks_start_as_zeros")),
    Rule("sanitizers", "heap/allocate.c", "return BYPASS_DISABLED;", ";",
         "test_runtime.Runtime.test_compute_sanitizer_sees_each_allocation_with_pooling_off", "gpu"),
]  # fmt: skip

CC = ["cc", "-w", "-O1", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE"]
CC += [f"-I{SOURCE}/src", f"-I{SOURCE}/include", f"-I{BUILD}/headers"]


PRELOAD_SOURCES = [
    source
    for source in sorted((SOURCE / "src").rglob("*.[cS]"))
    if source.relative_to(SOURCE / "src").parts[0] not in ("kernel", "command")
    and not source.match("driver/modules.c")
]


class Rules(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.objects = {}
        for index, source in enumerate(PRELOAD_SOURCES):
            cls.objects[source] = Path(folder.name, f"{index}.o")
            subprocess.run([*CC, "-c", source, "-o", cls.objects[source]], check=True)

    def build_without(self, rule):
        source = SOURCE / "src" / rule.file
        pattern = r"\s*".join(map(re.escape, rule.on.split()))
        text, count = re.subn(pattern, lambda _: rule.off, source.read_text())
        self.assertEqual(count, 1, f"{rule.file} must have this once: {rule.on}")
        folder = self.folder()
        (folder / "changed.c").write_text(text)
        others = [built for original, built in self.objects.items() if original != source]
        link = ["-shared", f"-Wl,--version-script={SOURCE}/src/hook/exports.map,-Bsymbolic,-z,defs"]
        library = folder / "libcupool.so"
        command = [*CC, *link, folder / "changed.c", *others, "-ldl", "-lpthread", "-o", library]
        subprocess.run(command, check=True)
        return library

    def check(self, rule):
        library = self.build_without(rule)
        if DRIVER != "gpu" and rule.driver == "gpu":
            self.skipTest("needs a GPU")
        driver = DRIVER if DRIVER == "gpu" else rule.driver
        env = os.environ | {"TEST_LIBRARY": str(library), "TEST_DRIVER": driver}
        command = [sys.executable, "-B", "-m", "unittest", rule.test]
        run = subprocess.run(
            command, cwd=SOURCE / "tests", env=env, capture_output=True, text=True, check=False
        )
        self.assertRegex(run.stderr, r"FAILED \(failures=\d+\)", "the test did not notice")
        self.assertNotRegex(run.stderr, "the bare run failed|_FailedTest")


for number, each in enumerate(RULES):
    if DRIVER != "gpu" or each.driver == "gpu":
        name = f"test_{number:02}_{each.hazard.replace(' ', '_')}_by_{each.test.split('.test_')[1]}"
        setattr(Rules, name, lambda self, rule=each: self.check(rule))

if __name__ == "__main__":
    harness.main()
