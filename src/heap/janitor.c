#include "heap/janitor.h"

#include "heap/async_pool.h"
#include "heap/budget.h"
#include "heap/contexts.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/launches.h"
#include "heap/reclaim.h"
#include "heap/upstream.h"
#include "heap/waiting.h"
#include "os/message.h"
#include "os/thread.h"
#include "os/units.h"

#define TICK (100 * MILLISECOND)
/* Of launches on an idle GPU, unless one block takes longer. */
#define LONGEST_HOLD (2 * MILLISECOND)
#define MOST_PATIENCE (4 * SECOND)

/* How long the frees of a program that is launching get to release what is due. */
enum { TICKS_OF_GRACE = 10 };

struct round {
    uint64_t launches; /* the count one tick ago */
    bool host_measured;
    unsigned longest_wait; /* of any pool, in ticks, for a stall */
    unsigned longest_wait_before;
    uint64_t next_stall;
};

/* A shortage keeps the cache empty, so it has to be measured again even when nothing is idle. */
static bool needs_measuring(const struct account *account)
{
    return budget_spare_bytes(account) > 0 || account->shortage > 0;
}

/* May unlock. */
static void measure(struct context *context, struct round *round)
{
    struct account *device = &context->device->accounts[KIND_DEVICE];
    struct account *managed = &context->device->accounts[KIND_MANAGED];
    struct account *async = &context->device->accounts[KIND_ASYNC];
    if (needs_measuring(device) || needs_measuring(managed) || needs_measuring(async))
        upstream_measure_headroom(context, device);
    if (!round->host_measured && (needs_measuring(&heap.pinned) || needs_measuring(managed))) {
        round->host_measured = true;
        upstream_measure_host(&heap.pinned, 0);
    }
    async->shortage = device->shortage;
    /* Managed pages may be on either side. */
    managed->shortage = larger(device->shortage, heap.pinned.shortage);
}

/* May unlock. */
static void measure_private(const struct pool *pool)
{
    if (pool->kind == KIND_PINNED)
        upstream_measure_host(pool->account, 0);
    else
        upstream_measure_headroom(pool->context, pool->account);
}

/* Releases due blocks, and then lets launches go on. May unlock. */
static void release_due(const struct pool *pool, uint64_t longest)
{
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + longest;
    struct block *block;
    if (!pool->is_private)
        journal_flush(FLUSH_DUE, pool->context->device);
    while (!heap.exiting && read_clock(CLOCK_MONOTONIC) < deadline && (block = reclaim_due(pool)))
        reclaim_block(block);
    launches_resume();
}

/* The work may never drain, so stalls that fail cost the program a tenth of its time at most. Pools
 * take turns, or one whose device never rests would shut out the others. */
static void stall(struct pool *pool, struct round *round)
{
    if (++pool->ticks_since_stall <= round->longest_wait_before ||
        read_clock(CLOCK_MONOTONIC) < round->next_stall) {
        if (pool->ticks_since_stall > round->longest_wait)
            round->longest_wait = pool->ticks_since_stall;
        return;
    }
    pool->ticks_since_stall = 0;
    pool->patience = smaller(larger(4 * pool->patience, TICK), MOST_PATIENCE);
    if (launches_hold_until_idle(pool, pool->patience)) {
        release_due(pool, SECOND);
        pool->patience = 0;
    }
    round->next_stall = read_clock(CLOCK_MONOTONIC) + 10 * pool->patience;
}

static bool has_work(const struct pool *pool)
{
    return !heap.exiting && !pool->context->closing && reclaim_due(pool);
}

/* May unlock. */
static void tend_pool(struct pool *pool, struct round *round)
{
    while (has_work(pool) && heap.launches_begun == round->launches && launches_hold_if_idle(pool))
        release_due(pool, LONGEST_HOLD);
    if (!has_work(pool)) {
        pool->ticks_overdue = 0;
        pool->patience = 0;
        return;
    }

    pool->context->overdue = true;
    pool->ticks_overdue++;
    if (pool->account->shortage > 0 && pool->ticks_overdue > 1)
        stall(pool, round);
    else if (pool->ticks_overdue > TICKS_OF_GRACE && launches_hold_if_idle(pool))
        release_due(pool, LONGEST_HOLD);
}

static bool tend(struct context *context, void *round)
{
    waiting_poll_all(context);
    if (context->pools || needs_measuring(&context->device->accounts[KIND_ASYNC]))
        measure(context, round);
    struct pool *pool;
    LL_FOREACH (context->pools, pool) {
        if (pool->upstream)
            continue;
        if (pool->is_private && needs_measuring(pool->account))
            measure_private(pool);
        tend_pool(pool, round);
    }
    return !heap.exiting;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "cupool");
    heap_lock();
    for (struct round round = {0}; !heap.exiting;) {
        round = (struct round){.launches = heap.launches_begun,
                               .longest_wait_before = round.longest_wait,
                               .next_stall = round.next_stall};
        struct timespec deadline = timespec_of(read_clock(CLOCK_MONOTONIC) + TICK);
        pthread_cond_timedwait(&heap.exit_began, &heap.lock, &deadline);
        if (heap.exiting)
            break;
        lanes_recall();
        contexts_visit(tend, &round);
        struct device *device;
        LL_FOREACH (heap.devices, device)
            async_pool_tend(device);
    }
    heap_unlock();
    return unused;
}

static bool release_all_due(struct context *context, void *round)
{
    waiting_poll_all(context);
    if (context->pools)
        measure(context, round);
    const struct pool *pool;
    LL_FOREACH (context->pools, pool)
        for (struct block *block; (block = reclaim_due(pool));)
            reclaim_block(block);
    return true;
}

void heap_release_due(void)
{
    heap_lock();
    contexts_visit(release_all_due, &(struct round){0});
    heap_unlock();
}

void janitor_start(void)
{
    if (heap.janitor_state != JANITOR_NONE || heap.pooled_kinds == 0)
        return;
    heap.janitor_state = JANITOR_GONE;
    if (heap.exiting || (heap.options->decay == NEVER && heap.pinned.headroom == 0))
        return;
    heap_unlock();

    pthread_t thread;
    int error = thread_start(&thread, run, NULL);
    if (error != 0)
        message("can't start a thread: %s; idle memory won't decay", strerror(error));

    heap_lock();
    if (error == 0) {
        heap.janitor = thread;
        heap.janitor_state = JANITOR_RUNNING;
    }
}

void janitor_stop(void)
{
    if (heap.janitor_state != JANITOR_RUNNING)
        return;
    heap.janitor_state = JANITOR_GONE;
    pthread_cond_signal(&heap.exit_began);
    heap_unlock();
    /* With an old driver it may be waiting on a kernel that never ends. */
    struct timespec deadline = timespec_of(read_clock(CLOCK_REALTIME) + 2 * SECOND);
    pthread_timedjoin_np(heap.janitor, NULL, &deadline);
    heap_lock();
}
