#include "hook/sampler.h"

#include "heap/charges.h"
#include "os/bell.h"
#include "os/exit.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/message.h"
#include "os/thread.h"
#include "trace/events.h"

#include <stdlib.h>
#include <string.h>

#define ROUND (100 * MILLISECOND)

static RESET_IN_CHILD struct {
    pthread_t thread;
    atomic_bool running, is_hurried;
    atomic_uint stop;
} sampler;

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "cupool-trace");
    for (unsigned rounds = 1; !bell_wait(&sampler.stop, ROUND); rounds++) {
        if (rounds % 10 == 0 && thread_should_end())
            break;
        lock_take();
        trace_tick();
        charges_sample_routinely_unlocking();
        lock_release();
    }
    if (sampler.is_hurried)
        return unused;
    lock_take();
    charges_sample_finally_unlocking();
    lock_release();
    return unused;
}

static void stop(void)
{
    if (!atomic_exchange(&sampler.running, false))
        return;
    /* The handler may have interrupted malloc, which a last sample would wait for with the lock. */
    sampler.is_hurried = exit_seems_to_come_from_a_handler();
    bell_ring(&sampler.stop);
    /* It may be waiting for the driver, which a signal handler has interrupted. */
    struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + 2 * SECOND);
    pthread_timedjoin_np(sampler.thread, NULL, &deadline);
}

void sampler_start(void)
{
    if (!tracing)
        return;
    int error = thread_start_lasting(&sampler.thread, run);
    if (error != 0) {
        message(
            "can't start a thread: %s; the trace will have few of NVML's figures, and lose more "
            "of its end in a crash",
            strerror(error));
        return;
    }
    sampler.running = true;
    atexit(stop);
}

void sampler_watch_exit(void)
{
    static atomic_bool watching;
    if (!atomic_exchange(&watching, true))
        atexit(stop);
}
