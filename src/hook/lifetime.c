#include "hook/lifetime.h"

#include "api/start.h"
#include "check/findings.h"
#include "heap/heap.h"
#include "hook/call_time.h"
#include "os/debug.h"
#include "os/units.h"
#include "report/dumps.h"
#include "trace/events.h"
#include "trace/nvtx.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static struct options options;
static struct process process;
static uint64_t loaded_at;
static atomic_bool reached_cuda;

static void after_fork_in_child(void)
{
    if (RULE(a_child_has_no_report_of_its_parents))
        reached_cuda = false;
    call_time_total = 0;
}

static void start(void)
{
    int programs_errno = errno;
    options_read(&options);
    call_time_is_measured = options.time_calls;
    heap_start(&options);
    pthread_atfork(NULL, NULL, after_fork_in_child);
    errno = programs_errno;
}

void lifetime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

static struct report present_report(void)
{
    struct report report = {.process = &process,
                            .timed = options.time_calls,
                            .call_time = call_time_total,
                            .checked = options.check,
                            .findings = findings_count()};
    report.pools = heap_stats(&report.pool_count);
    return report;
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
    pthread_once(&once, start_recording);
    if (!atomic_exchange(&reached_cuda, true)) {
        dumps_start(&options, report_prepare(&options.stats, &process), present_report);
        /* Not in start(): a tool that calls CUDA as it attaches would wait there for itself. */
        nvtx_start();
    }
    errno = programs_errno;
}

static void finish(int status, void *unused)
{
    (void)status;
    (void)unused;
    trace_stop();
    struct report report = present_report();
    report_deliver(&report);
    free(report.pools);
}

__attribute__((constructor)) static void note_load(void)
{
    loaded_at = read_clock(CLOCK_REALTIME);
    start_note_preload();
    if (!RULE(nothing_starts_without_cuda))
        lifetime_start();
}

/* Other libraries' destructors come after this one, and may still free. glibc runs a handler that
 * is registered now once they have all finished. */
__attribute__((destructor)) static void schedule_finish(void)
{
    if (reached_cuda)
        on_exit(finish, NULL);
}
