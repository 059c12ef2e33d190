#include "hook/lifetime.h"

#include "api/start.h"
#include "check/findings.h"
#include "heap/heap.h"
#include "hook/call_time.h"
#include "hook/cupy.h"
#include "hook/sampler.h"
#include "os/debug.h"
#include "os/descriptors.h"
#include "os/exit.h"
#include "os/lock.h"
#include "os/message.h"
#include "os/units.h"
#include "report/dumps.h"
#include "trace/events.h"
#include "trace/nvtx.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static struct options options;
static struct process process;
static uint64_t loaded_at;
static atomic_bool reached_cuda, reports_are_ready;

static void after_fork_in_child(void)
{
    if (RULE(a_child_has_no_report_of_its_parents))
        reached_cuda = reports_are_ready = false;
    call_time_total = 0;
}

/* A signal handler that called exit() from in there would wait for its own thread. */
static void run_once(pthread_once_t *once, void (*function)(void))
{
    lock_begin_claim();
    pthread_once(once, function);
    lock_end_claim();
}

/* compute-sanitizer knows only the driver's blocks, so it would take a write
 * to an idle block, or to the rounding of a live one, for a good one. */
static void make_way_for_sanitizer(void)
{
    const char *pools = getenv("CUPOOL_POOLS");
    if (!pools || !*pools)
        options.pools = 0;
    if (options.pools != 0 || options.check)
        message(
            "%s hides overruns and uses after free from compute-sanitizer; unset it to see them",
            options.check ? "CUPOOL_CHECK" : "CUPOOL_POOLS");
    else if (!pools || !*pools)
        message("under compute-sanitizer nothing is pooled, so that it sees each allocation");
}

static void start(void)
{
    int programs_errno = errno;
    options_read(&options);
    /* Measured: it sets this for the programs that it starts. */
    if (getenv("NV_SANITIZER_INJECTION_PORT_BASE"))
        make_way_for_sanitizer();
    call_time_is_measured = options.time_calls;
    heap_start(&options);
    pthread_atfork(NULL, NULL, after_fork_in_child);
    errno = programs_errno;
}

void lifetime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    run_once(&once, start);
}

static struct report report_of(struct stats *pools, size_t count)
{
    return (struct report){.process = &process,
                           .pools = pools,
                           .pool_count = count,
                           .timed = options.time_calls,
                           .call_time = call_time_total,
                           .checked = options.check,
                           .findings = findings_count(),
                           .unchecked_blocks = findings_unchecked_blocks(pools, count)};
}

static struct report present_report(void)
{
    size_t count;
    struct stats *pools = heap_stats(&count);
    return report_of(pools, count);
}

/* A handler for crashes may have a stack of its own, with no room for a report. */
static bool is_on_a_small_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK &&
           stack.ss_size < 64 * KIB;
}

static void finish(bool is_hurried)
{
    static struct stats pools[REPORT_MOST_POOLS];
    /* A child of vfork shares these variables with its parent. */
    bool is_own = getpid() == process.pid || !RULE(a_child_has_no_report_of_its_parents);
    if (!atomic_load(&reports_are_ready) || !is_own || is_on_a_small_stack() ||
        !atomic_exchange(&reports_are_ready, false))
        return;
    if (is_hurried)
        exit_note_hurry();
    size_t count;
    if (!heap_finish(pools, REPORT_MOST_POOLS, &count)) {
        report_explain_loss(
            "one of cupool's calls is stuck, or a signal handler has interrupted it");
        return;
    }
    struct report report = report_of(pools, count);
    report_deliver(&report);
}

void lifetime_finish_at_once(void)
{
    finish(true);
}

static void start_recording(void)
{
    process_describe(&process, loaded_at);
    if (*options.trace)
        trace_start(&options, &process);
}

void lifetime_reached_cuda(void)
{
    int programs_errno = errno;
    /* It takes the loader's lock, so no other thread may be waiting for it. */
    if (*options.trace || options.check)
        stacks_start(options.check);
    /* No thread may go on to allocate before the trace is open. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    run_once(&once, start_recording);
    if (!atomic_exchange(&reached_cuda, true)) {
        dumps_start(&options, report_prepare(&options.stats, &process), present_report);
        sampler_start();
        cupy_note_if_unseen();
        reports_are_ready = true;
        at_quick_exit(lifetime_finish_at_once);
        /* Not in start(): a tool that calls CUDA as it attaches would wait there for itself. */
        nvtx_start();
    }
    errno = programs_errno;
}

static void finish_exit(int status, void *unused)
{
    (void)status;
    (void)unused;
    /* exit() flushes stdout only after this, which would put the report inside a line of it. */
    if (options.stats.where != REPORT_OFF && ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
    finish(false);
}

__attribute__((constructor)) static void note_load(void)
{
    loaded_at = read_clock(CLOCK_REALTIME);
    start_note_preload();
    descriptors_note_path(getenv("CUPOOL_STATS"));
    descriptors_note_path(getenv("CUPOOL_TRACE"));
    if (!RULE(nothing_starts_without_cuda))
        lifetime_start();
}

/* Other libraries' destructors come after this one, and may still free. glibc runs a handler that
 * is registered now once they have all finished. */
__attribute__((destructor)) static void schedule_finish(void)
{
    if (reached_cuda)
        on_exit(finish_exit, NULL);
}
