/* What is known of a context's progress, shared among threads.
 *
 * A fence is a synchronization or a context-wide event. Fences are numbered just before the driver
 * is called, so each covers all the work that was submitted before it had its number, and with it
 * every earlier fence. A free notes the next number, and its block is safe once that has passed.
 *
 * Nothing here uses the heap's lock. The calls that take a handle invalidate a capture, and need
 * the context to stay: the caller has entered it and unlocked to wait (captures.h), or is in a
 * lane. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { FENCE_EVENTS = 32 };

/* Starts as zeros. The events die with the context. */
struct fences {
    /* Lanes read these on every call, so they have a cache line to themselves. */
    char before[64];
    _Atomic uint64_t begun, passed;
    const void *_Atomic poller; /* the lane that polled last */
    char after[64];

    atomic_uint syncing; /* threads */
    atomic_bool polling; /* guards the ring */
    unsigned oldest, pending;
    struct fence_event {
        CUevent event;
        uint64_t fence;
    } ring[FENCE_EVENTS];
};

static inline uint64_t fences_next(const struct fences *fences)
{
    return fences->begun + 1;
}

static inline bool fences_have_passed(const struct fences *fences, uint64_t fence)
{
    return fences->passed >= fence;
}

/* Waits for all the work so far. Threads that do so at the same time share a synchronization. */
CUresult fences_sync(struct fences *fences, CUcontext context);

/* Both have an event cover `fence`, never wait for the GPU, and say whether it is known to have
 * passed. Only the second asks, which between launches costs twice as much as to record. */
bool fences_record(struct fences *fences, CUcontext context, uint64_t fence);
bool fences_poll(struct fences *fences, CUcontext context, uint64_t fence);

/* Waits for `fence`, and for as little later work as it can. Returns false on an error. */
bool fences_wait(struct fences *fences, CUcontext context, uint64_t fence);
