#include "heap/janitor.h"

#include "heap/budget.h"
#include "heap/contexts.h"
#include "heap/launches.h"
#include "heap/reclaim.h"
#include "heap/upstream.h"
#include "os/host_memory.h"
#include "os/message.h"
#include "os/units.h"

#include <signal.h>

#define TICK (100 * MILLISECOND)
#define LONGEST_HOLD \
    (2 * MILLISECOND) /* of launches on an idle GPU, unless one block takes longer */
#define MOST_PATIENCE (4 * SECOND)

struct round {
    uint64_t launches; /* the count one tick ago */
    size_t host_available;
};

static bool is_short(const struct context *context)
{
    const struct pool *pool;
    LL_FOREACH (context->pools, pool)
        if (pool->cache.idle_bytes > 0 && pool->account->shortage > 0)
            return true;
    return false;
}

/* May unlock. */
static void measure(struct context *context, struct round *round)
{
    upstream_measure_headroom(context);
    struct account *accounts = context->device->accounts;
    if (heap.pinned.idle_bytes + accounts[KIND_MANAGED].idle_bytes == 0)
        return;
    if (round->host_available == SIZE_MAX) {
        heap_unlock();
        round->host_available = host_memory_read().available;
        heap_lock();
        budget_note_free_memory(&heap.pinned, round->host_available);
    }
    /* Managed pages may be on either side. */
    accounts[KIND_MANAGED].shortage = larger(accounts[KIND_DEVICE].shortage, heap.pinned.shortage);
}

/* Releases due blocks, and then lets launches go on. May unlock. */
static void release_due(struct context *context, uint64_t longest)
{
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + longest;
    struct block *block;
    while (!heap.exiting && read_clock(CLOCK_MONOTONIC) < deadline &&
           (block = reclaim_due(context)))
        reclaim_block(block);
    launches_resume();
}

/* The work may never drain, so a stall that fails costs the program a tenth of its time at most. */
static void stall(struct context *context)
{
    if (context->patience > 0 && read_clock(CLOCK_MONOTONIC) >= context->next_stall) {
        if (launches_hold_until_idle(context, context->patience)) {
            release_due(context, SECOND);
            return;
        }
        context->next_stall = read_clock(CLOCK_MONOTONIC) + 10 * context->patience;
        context->patience = smaller(4 * context->patience, MOST_PATIENCE);
    }
    /* The first time, the program's own frees get a tick to mend the shortage. */
    context->patience = larger(context->patience, TICK);
}

static bool tend(struct context *context, void *argument)
{
    struct round *round = argument;
    if (reclaim_choose((struct scope){.context = context}))
        measure(context, round);

    while ((context->overdue = reclaim_due(context) != NULL) && !heap.exiting &&
           !context->closing && heap.launches_begun == round->launches &&
           launches_hold_if_idle(context))
        release_due(context, LONGEST_HOLD);

    if (is_short(context) && !heap.exiting)
        stall(context);
    else
        context->patience = 0;
    return !heap.exiting;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "cupool");
    heap_lock();
    while (!heap.exiting) {
        struct round round = {heap.launches_begun, SIZE_MAX};
        struct timespec deadline = timespec_of(read_clock(CLOCK_MONOTONIC) + TICK);
        pthread_cond_timedwait(&heap.exit_began, &heap.lock, &deadline);
        if (!heap.exiting)
            contexts_visit(tend, &round);
    }
    heap_unlock();
    return unused;
}

void janitor_start(void)
{
    heap.janitor_state = JANITOR_GONE;
    if (heap.exiting || (heap.options->decay == NEVER && heap.pinned.headroom == 0))
        return;
    heap_unlock();

    /* The thread inherits this mask, so the program's signals never land on it. */
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
