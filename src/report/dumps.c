#include "report/dumps.h"

#include "os/bell.h"
#include "os/message.h"
#include "os/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define AUTOMATIC_INTERVAL (5 * SECOND)
/* Between looks for the program's first allocation. */
#define FIRST_PAUSE (50 * MILLISECOND)
/* Between looks at whether the program's threads have all ended. */
#define LONGEST_SLEEP (500 * MILLISECOND)

static struct schedule {
    report_source *source;
    uint64_t interval; /* or NEVER */
    uint64_t pause;    /* grows to the interval */
} schedule;

static atomic_uint asked;

static void ask(int signal)
{
    (void)signal;
    bell_ring(&asked);
}

static void dump_as_asked(void)
{
    struct report report = schedule.source();
    report.running = true;
    report_deliver(&report);
    free(report.pools);
}

/* A process that only starts CUDA, as launchers do, leaves the file's name to one that allocates.
 */
static void dump_as_scheduled(void)
{
    struct report report = schedule.source();
    report.running = true;
    if (report.pool_count > 0) {
        report_refresh(&report);
        schedule.pause = smaller(2 * schedule.pause, schedule.interval);
    }
    free(report.pools);
}

/* It counts from the end of a write, so a slow file system is never kept busy. */
static uint64_t next_due(void)
{
    return schedule.interval == NEVER ? NEVER : read_clock(CLOCK_MONOTONIC) + schedule.pause;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "cupool-report");
    for (uint64_t due = next_due(); !thread_is_last();) {
        if (bell_wait(&asked, smaller(excess(due, read_clock(CLOCK_MONOTONIC)), LONGEST_SLEEP)))
            dump_as_asked();
        if (read_clock(CLOCK_MONOTONIC) >= due) {
            dump_as_scheduled();
            due = next_due();
        }
    }
    return unused;
}

static bool listen_for(int signal)
{
    struct sigaction programs;
    if (sigaction(signal, NULL, &programs) == 0 && programs.sa_handler != SIG_DFL &&
        programs.sa_handler != ask) {
        message(
            "the program %s signal %d, which CUPOOL_STATS_SIGNAL names, so it brings no report; "
            "choose another",
            programs.sa_handler == SIG_IGN ? "ignores" : "handles", signal);
        return false;
    }
    /* Go's threads have stacks too small for a handler. */
    struct sigaction own = {.sa_handler = ask, .sa_flags = SA_RESTART | SA_ONSTACK};
    return sigaction(signal, &own, NULL) == 0;
}

void dumps_start(const struct options *options, enum destination destination, report_source *source)
{
    uint64_t interval = options->stats_interval;
    if (interval == AUTOMATIC)
        interval = destination == TO_FILE ? AUTOMATIC_INTERVAL : NEVER;
    /* A file starts with short pauses, so that a job which is killed early leaves a fair report. */
    schedule = (struct schedule){source, interval, destination == TO_FILE ? FIRST_PAUSE : interval};

    /* A rank that reports nothing must still survive a signal that its launcher sends to all. */
    bool listening = options->stats_signal != 0 && listen_for(options->stats_signal);
    if (destination == TO_NOWHERE || (interval == NEVER && !listening))
        return;
    pthread_t thread;
    int error = thread_start(&thread, run, NULL);
    if (error == 0)
        pthread_detach(thread);
    else
        message("can't start a thread: %s; there will be a report only at exit", strerror(error));
}
