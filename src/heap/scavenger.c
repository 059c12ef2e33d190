#include "heap/scavenger.h"

#include "external/async_pool.h"
#include "gpu/launches.h"
#include "heap/budget.h"
#include "heap/clock.h"
#include "heap/headroom.h"
#include "heap/heap.h"
#include "heap/reclaim.h"
#include "heap/thread_cache.h"
#include "options/active.h"
#include "os/bell.h"
#include "os/debug.h"
#include "os/exit.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/message.h"
#include "os/thread.h"

#include <string.h>

/* How long launches are held back while blocks are released on an idle GPU, unless one block takes
 * longer; and how long while a busy GPU runs out of work. */
#define LONGEST_HOLD (2 * MILLISECOND)
#define LONGEST_STALL (4 * SECOND)

/* How long the frees of a program that is launching get to release what is due. */
enum { TICKS_OF_GRACE = 10 };

static RESET_IN_CHILD struct {
    bool tried, running;
    pthread_t thread;
    atomic_uint exit_bell;
} scavenger;

struct tick {
    uint64_t launches; /* the count one tick ago */
    bool host_measured;

    /* The most ticks that any pool has waited for a stall: in this tick, and in the last. */
    unsigned longest_wait, longest_wait_before;
    uint64_t next_stall;
};

/* A shortage keeps the cache empty, so it has to be measured again even when nothing is idle. */
static bool depends_on_headroom(const struct account *account)
{
    return budget_spare_bytes(account) > 0 || account->shortage > 0;
}

/* Sets the shortage of the shared accounts that this context draws on. */
static void measure_shared_unlocking(const struct context *context, struct tick *tick)
{
    struct account *host = account_of_host();
    struct account *device = account_shared(KIND_DEVICE, context->device);
    struct account *managed = account_shared(KIND_MANAGED, context->device);
    bool async = async_pool_depends_on_headroom(context->device);
    if (!device || !managed || !(async || pool_next_in(context, NULL)))
        return;
    if (async || depends_on_headroom(device) || depends_on_headroom(managed))
        headroom_measure_device_unlocking(device, context);
    if (!tick->host_measured && (depends_on_headroom(host) || depends_on_headroom(managed))) {
        tick->host_measured = true;
        headroom_measure_host_unlocking(host, 0);
    }
    async_pool_set_short_of_headroom(context->device, device->shortage > 0);
    /* Managed pages may be on either side. */
    account_set_shortage(managed, larger(device->shortage, host->shortage));
}

static void measure_resource_unlocking(const struct pool *pool)
{
    if (pool->account->location == LOCATION_HOST)
        headroom_measure_host_unlocking(pool->account, 0);
    else
        headroom_measure_device_unlocking(pool->account, pool->context);
}

/* Needs launches held. Releases due blocks for up to `longest`, and then lets launches go on. */
static void release_and_resume_unlocking(const struct pool *pool, uint64_t longest)
{
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + longest;
    struct block *block;
    if (pool->policy.traced)
        trace_flush(FLUSH_DUE, pool->context->device->ordinal);
    while (!exit_has_begun() && read_clock(CLOCK_MONOTONIC) < deadline &&
           (block = reclaim_due(pool)))
        reclaim_block_unlocking(block);
    launches_resume();
}

/* Returns whether the GPU was idle. */
static bool release_if_idle_unlocking(const struct pool *pool)
{
    bool idle =
        launches_hold_if_idle_unlocking(pool->context, pool->policy.host_access, IDLE_GPU_LATENCY);
    if (idle)
        release_and_resume_unlocking(pool, LONGEST_HOLD);
    return idle;
}

/* The work may never drain, so stalls that fail cost the program a tenth of its time at most. The
 * pool that has waited longest goes first, or one whose device never rests would shut out the
 * others. */
static void stall_unlocking(struct pool *pool, struct tick *tick)
{
    struct scavenger_timers *timers = &pool->timers;
    if (++timers->ticks_since_stall <= tick->longest_wait_before ||
        read_clock(CLOCK_MONOTONIC) < tick->next_stall) {
        if (timers->ticks_since_stall > tick->longest_wait)
            tick->longest_wait = timers->ticks_since_stall;
        return;
    }
    timers->ticks_since_stall = 0;
    timers->stall_timeout = smaller(larger(4 * timers->stall_timeout, HEAP_TICK), LONGEST_STALL);
    if (launches_hold_until_idle_unlocking(pool->context, pool->policy.host_access,
                                           timers->stall_timeout)) {
        release_and_resume_unlocking(pool, SECOND);
        timers->stall_timeout = 0;
    }
    tick->next_stall = read_clock(CLOCK_MONOTONIC) + 10 * timers->stall_timeout;
}

static bool has_work(const struct pool *pool)
{
    return !exit_has_begun() && !pool->context->closing && reclaim_due(pool);
}

static void scavenge_pool_unlocking(struct pool *pool, struct tick *tick)
{
    struct scavenger_timers *timers = &pool->timers;
    while (has_work(pool) && launches_so_far() == tick->launches && release_if_idle_unlocking(pool))
        continue;
    if (!has_work(pool)) {
        timers->ticks_overdue = 0;
        timers->stall_timeout = 0;
        return;
    }

    context_set_overdue(pool->context, true);
    timers->ticks_overdue++;
    if (pool->account->shortage > 0 && timers->ticks_overdue > 1 &&
        RULE(a_shortage_stalls_launches))
        stall_unlocking(pool, tick);
    else if (timers->ticks_overdue > TICKS_OF_GRACE && RULE(idle_moments_are_used))
        release_if_idle_unlocking(pool);
}

static bool scavenge_context_unlocking(struct context *context, void *tick)
{
    pending_poll_context_unlocking(context);
    measure_shared_unlocking(context, tick);
    FOR_EACH_POOL (pool, context) {
        if (pool->policy.backing == BACKING_UPSTREAM)
            continue;
        if (!pool->policy.serves_program && depends_on_headroom(pool->account))
            measure_resource_unlocking(pool);
        scavenge_pool_unlocking(pool, tick);
    }
    return !exit_has_begun();
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "cupool");
    for (struct tick tick = {0}; !exit_has_begun();) {
        tick = (struct tick){.launches = launches_so_far(),
                             .longest_wait_before = tick.longest_wait,
                             .next_stall = tick.next_stall};
        bell_wait(&scavenger.exit_bell, HEAP_TICK);
        lock_take();
        if (!exit_has_begun()) {
            thread_caches_flush();
            contexts_visit_unlocking(scavenge_context_unlocking, &tick);
            async_pools_scavenge_unlocking();
            pools_delete_abandoned();
        }
        lock_release();
    }
    return unused;
}

void scavenger_start_unlocking(void)
{
    if (scavenger.tried || active_options->pools == 0)
        return;
    scavenger.tried = true;
    bool has_no_use = active_options->decay == NEVER && account_of_host()->headroom == 0;
    if (has_no_use || exit_has_begun() || clock_is_replayed() || !RULE(the_scavenger_runs))
        return;

    lock_release();
    pthread_t thread;
    int error = thread_start(&thread, run, NULL);
    if (error != 0)
        message("can't start a thread: %s; idle memory won't decay", strerror(error));
    lock_take();
    if (error == 0) {
        scavenger.thread = thread;
        scavenger.running = true;
    }
}

void heap_start_scavenger(void)
{
    lock_take();
    scavenger_start_unlocking();
    lock_release();
}

void scavenger_stop_unlocking(void)
{
    if (!scavenger.running)
        return;
    scavenger.running = false;
    bell_ring(&scavenger.exit_bell);
    lock_release();
    /* With an old driver it may be waiting on a kernel that never ends. */
    struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + 2 * SECOND);
    pthread_timedjoin_np(scavenger.thread, NULL, &deadline);
    lock_take();
}

static bool release_all_due_unlocking(struct context *context, void *tick)
{
    pending_poll_context_unlocking(context);
    measure_shared_unlocking(context, tick);
    FOR_EACH_POOL (pool, context)
        for (struct block *block; (block = reclaim_due(pool));)
            reclaim_block_unlocking(block);
    return true;
}

void heap_release_due(void)
{
    lock_take();
    contexts_visit_unlocking(release_all_due_unlocking, &(struct tick){0});
    lock_release();
}
