#include "gpu/work.h"

#include "driver/events.h"
#include "gpu/captures.h"
#include "os/debug.h"
#include "os/lock.h"
#include "os/units.h"

#define POLL_INTERVAL (50 * MICROSECOND)

struct question {
    const struct context *owner;
    bool host_access;
    uint64_t timeout;
};

bool work_is_only_owners(const struct context *owner, bool host_access)
{
    return !devices_are_several() || (!host_access && owner->peers == 0) ||
           !RULE(free_waits_for_other_devices);
}

/* Call it without the lock. */
static CUresult poll_until(struct context *context, uint64_t timeout)
{
    uint64_t fence = fences_next(&context->fences);
    uint64_t deadline = timeout > 0 ? read_clock(CLOCK_MONOTONIC) + timeout : 0;
    CUresult result;
    while ((result = fences_poll(&context->fences, context->handle, fence)) ==
               CUDA_ERROR_NOT_READY &&
           timeout > 0 && read_clock(CLOCK_MONOTONIC) < deadline)
        sleep_for(POLL_INTERVAL);
    return result;
}

/* Call it without the lock. */
static CUresult synchronize(struct context *context)
{
    if (RULE(no_lock_is_held_in_a_wait))
        return fences_sync(&context->fences, context->handle);
    lock_take();
    CUresult result = fences_sync(&context->fences, context->handle);
    lock_release();
    return result;
}

/* CUDA_ERROR_NOT_READY if the work goes on, or if that can't be told. */
static CUresult finish_unlocking(struct context *context, uint64_t timeout)
{
    bool polls = timeout != WORK_NO_TIMEOUT && driver_can_poll();
    if ((!polls && timeout == 0) || !captures_exclude_and_unlock())
        return CUDA_ERROR_NOT_READY;
    CUresult result = polls ? poll_until(context, timeout) : synchronize(context);
    captures_lock_and_allow();
    return result;
}

static bool other_finishes_unlocking(struct context *other, void *argument)
{
    const struct question *question = argument;
    bool reaches = other->device != question->owner->device &&
                   (question->host_access || context_has_peer(question->owner, other->device));
    /* One that has failed runs nothing more, and its error is not the owner's. */
    return !reaches || finish_unlocking(other, question->timeout) != CUDA_ERROR_NOT_READY;
}

bool work_finishes_unlocking(struct context *owner, bool host_access, uint64_t timeout)
{
    ASSERT(owner->entered > 0 || owner->closing);
    return finish_unlocking(owner, timeout) == CUDA_SUCCESS &&
           (work_is_only_owners(owner, host_access) ||
            contexts_visit_unlocking(other_finishes_unlocking,
                                     &(struct question){owner, host_access, timeout}));
}

bool work_drain_unlocking(struct context *context)
{
    ASSERT(context->entered > 0);
    if (!captures_active())
        return finish_unlocking(context, WORK_NO_TIMEOUT) == CUDA_SUCCESS;
    lock_release();
    CUresult result = fences_sync_beside_capture(&context->fences, context->handle);
    lock_take();
    return result == CUDA_SUCCESS;
}
