/* The heap's life in a process: start, fork and exit, and the flushes that come from outside. */
#include "check/check.h"
#include "check/findings.h"
#include "driver/events.h"
#include "heap/budget.h"
#include "heap/clock.h"
#include "heap/context_lifecycle.h"
#include "heap/counters.h"
#include "heap/failures.h"
#include "heap/heap.h"
#include "heap/reclaim.h"
#include "heap/thread_cache.h"
#include "options/active.h"
#include "os/debug.h"
#include "os/exit.h"
#include "os/fork.h"
#include "os/held_message.h"
#include "os/host_memory.h"
#include "os/lock.h"
#include "os/message.h"

#include <pthread.h>

static atomic_bool started;

static void set_up(size_t host_memory)
{
    lock_start(!clock_is_replayed() && (active_options->check || *active_options->trace));
    accounts_start(host_memory);
}

void heap_forked(void)
{
    /* A signal handler has forked. */
    if (lock_was_interrupted())
        return;
    lock_take();
    thread_caches_flush();
    blocks_note_fork();
    trace_fork();
    lock_release();
}

static void after_fork_in_child(void)
{
    if (RULE(a_child_starts_afresh)) {
        size_t host_memory = account_of_host()->memory;
        fork_reset_variables();
        set_up(host_memory);
    }
    held_message_take(&(struct message_line){0});
    trace_close();
    thread_caches_reset_in_child();
}

/* Says so if frees can't be deferred. */
static bool can_defer_frees(const struct options *options)
{
    if (options->check)
        message("CUPOOL_CHECK has to wait at each free; using CUPOOL_FREE=sync");
    else if (!driver_can_poll())
        message("CUPOOL_FREE=deferred needs a driver for CUDA 12.5 or later; using sync");
    return !options->check && driver_can_poll();
}

void heap_start(const struct options *options)
{
    options_activate(options);
    if (options->free == FREE_DEFERRED && !can_defer_frees(options))
        options_stop_deferring();
    set_up(host_memory_read().total);
    thread_caches_start();
    pthread_atfork(NULL, heap_forked, after_fork_in_child);
    started = true;
}

void heap_start_replay(const struct options *options, const uint64_t *now)
{
    options_activate(options);
    options_stop_deferring();
    clock_replay(now);
    set_up(0);
}

void heap_set_host_memory(size_t bytes)
{
    accounts_start(bytes);
}

bool heap_has_started(void)
{
    return started;
}

static bool check_at_exit_unlocking(struct context *context, void *unused)
{
    (void)unused;
    check_context_unlocking(context);
    return true;
}

static void stop(void)
{
    if (RULE(the_exit_is_noticed))
        exit_note_begun();
    /* A handler may have interrupted the driver, which the check's calls would then wait for. */
    bool may_check = active_options->check && !exit_seems_to_come_from_a_handler();
    if (!lock_take_at_exit())
        return;
    if (exit_has_begun())
        scavenger_stop_unlocking();
    failures_settle_unlocking();
    if (may_check)
        contexts_visit_unlocking(check_at_exit_unlocking, NULL);
    lock_release();
}

/* Exit handlers run in reverse. By the first allocation, the driver and the runtime have registered
 * theirs, so this one runs before they tear anything down. */
void heap_watch_exit(void)
{
    static atomic_bool watching;
    if (!watching && !atomic_exchange(&watching, true))
        atexit(stop);
}

bool heap_finish(struct stats *list, size_t capacity, size_t *count)
{
    if (!lock_take_at_exit())
        return false;
    failures_settle_unlocking();
    *count = counters_copy(list, capacity);
    trace_stop(active_options->check ? findings_unchecked_blocks(list, *count) : 0);
    lock_release();
    return true;
}

void heap_stop_pooling(void)
{
    lock_take();
    bool was_pooling = active_options->pools != 0;
    options_stop_pooling();
    thread_caches_flush();
    lock_release();
    if (was_pooling)
        message("a tool or a layer in front of the driver wraps its functions; "
                "nothing is pooled");
}

void heap_flush_and_suspend_caching(void)
{
    lock_take();
    reclaim_begin_attempt();
    trace_flush(FLUSH_OUT_OF_MEMORY, NO_DEVICE);
    reclaim_all_and_suspend_unlocking(NULL);
    lock_release();
}

void heap_resume_caching(void)
{
    lock_take();
    budget_resume_caching();
    lock_release();
}

void heap_trim(void)
{
    lock_take();
    contexts_drop_dead_primaries_unlocking();
    trace_flush(FLUSH_TRIM, NO_DEVICE);
    reclaim_all_and_suspend_unlocking(NULL);
    reclaim_trim_unlocking(account_of_host());
    FOR_EACH_DEVICE (device) {
        struct account *account = account_shared(KIND_DEVICE, device);
        if (account)
            reclaim_trim_unlocking(account);
    }
    budget_resume_caching();
    lock_release();
}
