#include "heap/fences.h"

#include "driver/context.h"
#include "driver/events.h"
#include "os/spin.h"

/* Enough for several of the driver's calls on an idle GPU. One that takes longer is waiting for
 * work, and to wait for it first would mean waiting for later work too. */
#define LONGEST_SYNC (10 * MICROSECOND)

/* A poll waits for no work, so this is only for a thread that has lost its processor. */
#define LONGEST_POLL (100 * MICROSECOND)

static void note_passed(struct fences *fences, uint64_t fence)
{
    uint64_t passed = fences->passed;
    while (passed < fence && !atomic_compare_exchange_weak(&fences->passed, &passed, fence))
        continue;
}

static bool lead_if_no_one_does(struct fences *fences)
{
    return fences->syncing == 0 &&
           atomic_compare_exchange_strong(&fences->syncing, &(unsigned){0}, 1);
}

CUresult fences_sync(struct fences *fences, CUcontext context)
{
    uint64_t fence = fences_next(fences);
    for (struct spin spin = {LONGEST_SYNC, 0}; !lead_if_no_one_does(fences);) {
        bool in_time = spin_again(&spin);
        if (fences_have_passed(fences, fence))
            return driver_may_free();
        if (!in_time) {
            fences->syncing++;
            break;
        }
    }
    fence = ++fences->begun;
    CUresult result = driver_wait(context);
    if (result == CUDA_SUCCESS)
        note_passed(fences, fence);
    fences->syncing--;
    return result;
}

/* Gives up once `fence` has passed, since the thread that has the ring may see to that. */
static bool take_ring(struct fences *fences, uint64_t fence)
{
    for (struct spin spin = {LONGEST_POLL, 0}; !fences_have_passed(fences, fence);) {
        if (!fences->polling && !atomic_exchange(&fences->polling, true))
            return true;
        if (!spin_again(&spin))
            break;
    }
    return false;
}

static struct fence_event *pending_event(struct fences *fences, unsigned index)
{
    return &fences->ring[(fences->oldest + index) % FENCE_EVENTS];
}

/* The first pending event that covers `fence`, recorded now if need be; or NULL. */
static const struct fence_event *cover(struct fences *fences, CUcontext context, uint64_t fence)
{
    for (unsigned i = 0; i < fences->pending; i++)
        if (pending_event(fences, i)->fence >= fence)
            return pending_event(fences, i);
    if (fences->pending == FENCE_EVENTS)
        return NULL;

    /* So that a GPU that keeps up needs only one event. */
    if (fences->pending == 0)
        fences->oldest = 0;
    struct fence_event *next = pending_event(fences, fences->pending);
    next->fence = ++fences->begun;
    if (driver_record(context, &next->event) != CUDA_SUCCESS)
        return NULL;
    fences->pending++;
    return next;
}

static void retire_events(struct fences *fences)
{
    for (; fences->pending > 0; fences->pending--, fences->oldest++) {
        const struct fence_event *oldest = pending_event(fences, 0);
        if (!fences_have_passed(fences, oldest->fence) && !driver_has_passed(oldest->event))
            return;
        note_passed(fences, oldest->fence);
    }
}

/* Returns a copy of the event that covers `fence`, or zeros. */
static struct fence_event advance(struct fences *fences, CUcontext context, uint64_t fence,
                                  bool ask)
{
    struct fence_event copy = {0};
    if (!take_ring(fences, fence))
        return copy;
    if (fences->pending == FENCE_EVENTS)
        retire_events(fences);
    const struct fence_event *covering = cover(fences, context, fence);
    if (covering)
        copy = *covering;
    if (ask)
        retire_events(fences);
    atomic_store_explicit(&fences->polling, false, memory_order_release);
    return copy;
}

bool fences_record(struct fences *fences, CUcontext context, uint64_t fence)
{
    advance(fences, context, fence, false);
    return fences_have_passed(fences, fence);
}

bool fences_poll(struct fences *fences, CUcontext context, uint64_t fence)
{
    advance(fences, context, fence, true);
    return fences_have_passed(fences, fence);
}

bool fences_wait(struct fences *fences, CUcontext context, uint64_t fence)
{
    /* If another thread records the event again meanwhile, it only covers more. */
    struct fence_event covering = advance(fences, context, fence, true);
    if (fences_have_passed(fences, fence))
        return true;
    if (!covering.event)
        return fences_sync(fences, context) == CUDA_SUCCESS;
    if (driver_wait_for_event(covering.event) != CUDA_SUCCESS)
        return false;
    note_passed(fences, covering.fence);
    return true;
}
