#include "heap/launches.h"

#include "driver/events.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "os/units.h"

/* A launch counts itself and then looks for a hold; a holder does the reverse. So one of the two
 * always sees the other. */
void heap_launch_begin(void)
{
    for (;;) {
        heap.launches_begun++;
        if (heap.launches_held == 0)
            return;
        heap.launches_ended++;
        while (heap.launches_held > 0)
            sleep_for(MILLISECOND / 20);
    }
}

void heap_launch_end(void)
{
    heap.launches_ended++;
}

void launches_resume(void)
{
    heap.launches_held--;
}

static bool is_idle(struct context *user, void *pool)
{
    if (!captures_unlock_to_wait())
        return false;
    enum activity activity = driver_activity(user->handle);
    captures_lock_after_wait();
    /* Another context that has failed runs nothing more. */
    return activity == ACTIVITY_IDLE ||
           (activity == ACTIVITY_FAILED && user != ((struct pool *)pool)->context);
}

static bool is_idle_now(struct context *user, void *pool)
{
    (void)pool;
    if (!driver_can_poll() || !captures_unlock_to_wait())
        return false;
    bool idle = fences_poll(&user->fences, user->handle, fences_next(&user->fences));
    captures_lock_after_wait();
    return idle;
}

static bool hold_if(const struct pool *pool, bool (*idle)(struct context *user, void *pool))
{
    uint64_t ended = heap.launches_ended;
    if (heap.launches_begun != ended || !contexts_visit_users(pool, idle))
        return false;

    heap.launches_held++;
    if (heap.launches_begun == ended)
        return true;
    launches_resume();
    return false;
}

bool launches_hold_if_idle(const struct pool *pool)
{
    return hold_if(pool, is_idle);
}

bool launches_hold_if_idle_now(const struct pool *pool)
{
    return hold_if(pool, is_idle_now);
}

bool launches_hold_until_idle(const struct pool *pool, uint64_t patience)
{
    /* A wait that can't be given up must not hold launches back. */
    if (!driver_can_poll())
        return launches_hold_if_idle(pool);

    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + patience;
    heap.launches_held++;
    bool idle;
    while (!(idle = launches_hold_if_idle(pool))) {
        uint64_t now = read_clock(CLOCK_MONOTONIC);
        if (now > deadline || heap.exiting || pool->context->closing || captures_active())
            break;
        heap_wait_until(now + MILLISECOND);
    }
    launches_resume();
    return idle;
}
