/* The heap's life in a process: start, fork, exit, and the lock. */

#include "heap/budget.h"
#include "heap/check.h"
#include "heap/contexts.h"
#include "heap/janitor.h"
#include "heap/journal.h"
#include "heap/lanes.h"
#include "heap/waiting.h"
#include "os/host_memory.h"
#include "os/message.h"
#include "os/units.h"

struct heap heap;
static atomic_bool started;

static void set_up(const struct options *options, size_t host_memory)
{
    heap = (struct heap){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                         .settings_lock = PTHREAD_MUTEX_INITIALIZER,
                         .options = options,
                         .pooled_kinds = options->pools,
                         .guard_size = options->check ? CHECK_GUARD_SIZE : 0,
                         .watched = options->check || *options->trace,
                         .checking = options->check,
                         .forks = heap.forks,
                         .deferring = heap.deferring};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&heap.changed, &attributes);
    pthread_cond_init(&heap.exit_began, &attributes);
    pthread_condattr_destroy(&attributes);

    budget_open(&heap.pinned, KIND_PINNED, NO_DEVICE, host_memory);
}

static bool check_at_exit(struct context *context, void *unused)
{
    (void)unused;
    check_context(context);
    return true;
}

static void stop(void)
{
    heap_lock();
    heap.exiting = true;
    janitor_stop();
    contexts_visit(check_at_exit, NULL);
    heap_unlock();
}

/* Exit handlers run in reverse. By the first allocation, the driver and the runtime have registered
 * theirs, so this one runs before they tear anything down. */
void heap_watch_exit(void)
{
    static atomic_bool watching;
    if (!watching && !atomic_exchange(&watching, true))
        atexit(stop);
}

void heap_stand_aside(void)
{
    heap_lock();
    bool was_pooling = heap.pooled_kinds != 0;
    heap.pooled_kinds = 0;
    lanes_recall();
    heap_unlock();
    if (was_pooling)
        message("another tool, such as ncu, wraps the driver's functions; nothing is pooled");
}

void heap_forked(void)
{
    heap_lock();
    lanes_recall();
    heap.last_serial_before_fork = heap.last_serial;
    journal_fork();
    heap_unlock();
}

/* The child can't use its parent's contexts, and another thread may have been halfway through a
 * change, so it starts afresh and never reads the old state. */
static void after_fork_in_child(void)
{
    void *inherited = malloc(sizeof heap);
    if (inherited)
        memcpy(inherited, &heap, sizeof heap);
    set_up(heap.options, heap.pinned.memory);
    heap.inherited = inherited;
    heap.forks++;
    trace_close();
    lanes_after_fork_in_child();
}

void heap_start(const struct options *options)
{
    set_up(options, host_memory_read().total);
    heap.deferring = waiting_is_possible();
    lanes_start();
    /* Under the lock a thread may be unwinding, with the loader's, which a child would never get.
     */
    if (heap.watched)
        pthread_atfork(heap_lock, heap_unlock, heap_unlock);
    pthread_atfork(NULL, heap_forked, after_fork_in_child);
    started = true;
}

void heap_start_replay(const struct options *options, const uint64_t *now)
{
    set_up(options, 0);
    heap.replayed_time = now;
    heap.watched = heap.checking = false;
    heap.janitor_state = JANITOR_GONE;
}

void heap_set_host_memory(size_t bytes)
{
    if (heap.pinned.memory == 0 && heap.pinned.stats.reserved_bytes == 0)
        budget_open(&heap.pinned, KIND_PINNED, NO_DEVICE, bytes);
}

bool heap_has_started(void)
{
    return started;
}

static size_t add_if_used(struct stats *list, size_t count, const struct account *account)
{
    const struct stats *stats = &account->stats;
    uint64_t neither = stats->bypassed[BYPASS_ARGUMENTS] + stats->bypassed[BYPASS_CAPTURE];
    if (stats->allocations + stats->failures + neither == 0)
        return count;
    list[count] = *stats;
    return count + 1;
}

struct stats *heap_stats(size_t *count)
{
    heap_lock();
    lanes_recall();
    size_t devices;
    const struct device *device;
    LL_COUNT(heap.devices, device, devices);
    struct stats *list = calloc(devices * KIND_COUNT + 1, sizeof *list);
    *count = 0;
    for (enum kind kind = 0; list && kind < KIND_COUNT; kind++) {
        if (kind == KIND_PINNED)
            *count = add_if_used(list, *count, &heap.pinned);
        LL_FOREACH (heap.devices, device)
            *count = add_if_used(list, *count, &device->accounts[kind]);
    }
    heap_unlock();
    return list;
}

size_t heap_managed_bytes(void)
{
    heap_lock();
    contexts_drop_dead_primaries();
    lanes_recall();
    size_t bytes = 0;
    const struct device *device;
    LL_FOREACH (heap.devices, device)
        bytes += device->accounts[KIND_MANAGED].stats.live_bytes;
    const struct context *context;
    const struct pool *pool;
    LL_FOREACH (heap.contexts, context)
        LL_FOREACH (context->pools, pool)
            if (pool->is_private && pool->kind == KIND_MANAGED)
                bytes += pool->account->stats.live_bytes;
    heap_unlock();
    return bytes;
}

/* A thread that was cancelled here would take the lock with it. */
static bool wait_for_change(const struct timespec *deadline)
{
    int cancelling;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    int error = deadline ? pthread_cond_timedwait(&heap.changed, &heap.lock, deadline)
                         : pthread_cond_wait(&heap.changed, &heap.lock);
    pthread_setcancelstate(cancelling, NULL);
    return error == 0;
}

void heap_wait(void)
{
    wait_for_change(NULL);
}

bool heap_wait_until(uint64_t deadline)
{
    struct timespec time = timespec_of(deadline);
    return wait_for_change(&time);
}

void heap_notify(void)
{
    pthread_cond_broadcast(&heap.changed);
}

uint64_t heap_unlock_for_driver(void)
{
    heap_unlock();
    return read_clock(CLOCK_MONOTONIC);
}

void heap_lock_after_driver(struct account *account, uint64_t began)
{
    uint64_t ended = read_clock(CLOCK_MONOTONIC);
    heap_lock();
    account->stats.driver_time += ended - began;
}
