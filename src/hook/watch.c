#include "hook/watch.h"

#include "driver/context.h"
#include "driver/memory.h"
#include "gpu/contexts.h"
#include "heap/charges.h"
#include "hook/sampler.h"
#include "os/ration.h"
#include "trace/events.h"

#include <errno.h>

/* What has changed since the last look may be blamed on a slow call. One this recent will do. */
#define FRESH_TIME (2 * MILLISECOND)

/* The thread's last look at the free memory. If threads shared one, another's look in the middle of
 * a call would hide what that call has taken. */
static _Thread_local struct {
    uint64_t time;
    size_t free_bytes;
} last_look;

/* A job that launches all day spends the whole of the first share, so that is small. Most code is
 * loaded early on, which the burst covers. */
static struct ration before_calls = {.one_in = 1000, .burst = 50 * MILLISECOND};
static struct ration after_calls = {.one_in = 100, .burst = 50 * MILLISECOND};

/* On a slow host a few launches in a thousand take as long as a mapping, and would spend all of
 * that share. So calls below this time have a small one of their own. */
#define BARELY_SLOW_TIME (5 * DRIVER_MAPPING_TIME)
static struct ration after_barely_slow_calls = {.one_in = 1000, .burst = 10 * MILLISECOND};

/* Returns whether the current device's free memory differs from the thread's last look. */
static bool look(struct ration *ration, uint64_t now)
{
    struct current current;
    if (driver_current(&current) != CUDA_SUCCESS)
        return false;
    size_t before = last_look.free_bytes;
    last_look.free_bytes = driver_free_memory(current.handle);
    last_look.time = now;
    ration_spend(ration, now);
    return last_look.free_bytes != before;
}

struct watch watch_begin(enum hook hook)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    /* Without this, the next synchronization would be blamed for memory that went unseen. */
    if (now - last_look.time > FRESH_TIME && charges_are_sampled() &&
        ration_allows(&before_calls, now)) {
        int programs_errno = errno;
        look(&before_calls, now);
        errno = programs_errno;
        now = read_clock(CLOCK_MONOTONIC);
    }
    return (struct watch){.hook = hook, .began = now};
}

/* Libraries retain and release the primary context all the time, and mostly nothing changes. */
static bool changes_contexts_unlocking(const struct device *device, enum context_call what)
{
    if (what == CONTEXT_RELEASE)
        return device->primary_retains <= 1;
    if (what != CONTEXT_RETAIN || !charges_know(device))
        return true;
    lock_release();
    bool exists = driver_primary_is_active(device->ordinal);
    lock_take();
    return !exists;
}

void watch_contexts(struct watch *watch, enum context_call what, uintptr_t subject)
{
    if (driver_refuses_this_thread())
        return;
    int programs_errno = errno;
    lock_take();
    if (what == CONTEXT_DESTROY) {
        const struct context *context = context_with_handle((CUcontext)subject);
        watch->device = context ? context->device : NULL;
    } else {
        watch->device = device_get_unlocking((CUdevice)subject);
    }
    watch->changes_contexts = watch->device && changes_contexts_unlocking(watch->device, what) &&
                              charges_begin_change_unlocking(watch->device);
    lock_release();
    errno = programs_errno;
}

static bool may_have_taken_memory(const struct watch *watch)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    uint64_t time = now - watch->began;
    if (time < DRIVER_MAPPING_TIME || watch->device || !charges_are_sampled())
        return false;
    struct ration *ration = time < BARELY_SLOW_TIME ? &after_barely_slow_calls : &after_calls;
    /* A call that has taken this long pays for its own look. */
    bool is_very_slow = time >= ration->last_cost * ration->one_in;
    return (is_very_slow || ration_allows(ration, now)) && look(ration, now);
}

static void note(const struct watch *watch, bool is_blamed, bool has_run_out)
{
    const struct stack *stack = stacks_current();
    lock_take();
    const struct device *device = watch->device ? watch->device : device_current_unlocking();
    if (watch->changes_contexts)
        charges_end_change_unlocking(device, stack);
    if (is_blamed)
        charges_blame_call_unlocking(device, stack);
    if (has_run_out) {
        charges_note_shortage_unlocking(device);
        trace_call_failure(device ? device->ordinal : NO_DEVICE, hook_names[watch->hook], stack);
    }
    lock_release();
}

CUresult watch_end(const struct watch *watch, CUresult result)
{
    int programs_errno = errno;
    bool is_blamed = may_have_taken_memory(watch);
    bool has_run_out = result == CUDA_ERROR_OUT_OF_MEMORY;
    if (watch->changes_contexts || is_blamed || has_run_out)
        note(watch, is_blamed, has_run_out);
    if (watch->changes_contexts)
        sampler_watch_exit();
    errno = programs_errno;
    return result;
}
