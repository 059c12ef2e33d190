#include "gpu/barriers.h"

#include "driver/context.h"
#include "driver/events.h"
#include "gpu/captures.h"
#include "gpu/launches.h"
#include "os/debug.h"
#include "os/fork.h"
#include "os/lock.h"

#include <pthread.h>

/* After a change of stream, this many calls in a row for one show that it has the work. */
enum { LONG_RUN = 64 };

/* Races only blur the guess. While one stream has the work, nothing writes here. */
static RESET_IN_CHILD struct {
    _Alignas(64) _Atomic uintptr_t stream; /* 0 before any work */
    atomic_uint calls_to_go;               /* until that stream is taken to have the work */
} work;

void barriers_note_work(CUstream handle)
{
    /* A default stream may be the thread's own, so each thread's counts as another. */
    uintptr_t stream =
        driver_stream_is_default(handle) ? (uintptr_t)pthread_self() : (uintptr_t)handle;
    uintptr_t last = atomic_load_explicit(&work.stream, memory_order_relaxed);
    unsigned to_go = atomic_load_explicit(&work.calls_to_go, memory_order_relaxed);
    if (last != stream) {
        atomic_store_explicit(&work.stream, stream, memory_order_relaxed);
        atomic_store_explicit(&work.calls_to_go, last ? LONG_RUN : 0, memory_order_relaxed);
    } else if (to_go > 0) {
        atomic_store_explicit(&work.calls_to_go, to_go - 1, memory_order_relaxed);
    }
}

static bool has_one_context(void)
{
    return !contexts_first()->next || !RULE(a_barrier_needs_a_lone_context);
}

bool barriers_are_worthwhile(void)
{
    return work.calls_to_go == 0 && has_one_context() && driver_has_barriers();
}

static bool has_launched_since(uint64_t launches)
{
    return launches_so_far() != launches && RULE(a_barrier_covers_no_later_launch);
}

uint64_t barrier_put_unlocking(struct context *context, uint64_t launches)
{
    if (has_launched_since(launches) || !captures_exclude_and_unlock())
        return 0;
    struct fences *fences = &context->fences;
    uint64_t fence = fences_begin_barrier(fences, context->handle);
    /* Another thread may have launched just before the event. */
    bool is_put = fence != 0 && !has_launched_since(launches) &&
                  (!RULE(reuse_follows_a_barrier) ||
                   driver_put_barrier(context->handle, fences->next_barrier_event) == CUDA_SUCCESS);
    if (fence != 0)
        fences_end_barrier(fences, is_put);
    captures_lock_and_allow();
    if (!is_put || !has_one_context())
        return 0;
    context_note_barrier(context, fence);
    return fence;
}

bool barriers_have_passed(const struct context *context)
{
    return fences_have_passed(&context->fences, context->last_barrier);
}

static void follow_unlocking(struct context *context, bool waits)
{
    if (barriers_have_passed(context))
        return;
    uint64_t fence = context->last_barrier;
    lock_release();
    fences_follow_barrier(&context->fences, context->handle, fence, waits);
    lock_take();
}

void barriers_poll_unlocking(struct context *context)
{
    follow_unlocking(context, false);
}

static bool finish_unlocking(struct context *context, void *unused)
{
    (void)unused;
    follow_unlocking(context, true);
    return true;
}

void barriers_finish_unlocking(void)
{
    if (RULE(others_wait_for_barriers))
        contexts_visit_unlocking(finish_unlocking, NULL);
}
