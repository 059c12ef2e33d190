#include "gpu/captures.h"

#include "driver/context.h"
#include "os/debug.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/units.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

struct capture {
    struct capture *next;
    CUstream stream;
    pthread_t thread;
    CUcontext context;
    bool begun; /* until then, it belongs to the thread that is beginning it */
};

static RESET_IN_CHILD struct capture *captures;
static RESET_IN_CHILD unsigned excluding; /* threads in a call that would invalidate a capture */

/* The legacy stream can't be captured, so a null stream is the thread's own. */
static CUstream named(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static void drop(struct capture *capture)
{
    LL_DELETE(captures, capture);
    free(capture);
}

bool captures_active(void)
{
    ASSERT(lock_is_held());
    return captures != NULL;
}

void captures_exclude(void)
{
    excluding++;
}

bool captures_exclude_and_unlock(void)
{
    if (captures_active() && RULE(no_wait_during_a_capture))
        return false;
    captures_exclude();
    lock_release();
    return true;
}

void captures_lock_and_allow(void)
{
    lock_take();
    if (--excluding == 0 && captures_active())
        lock_notify();
}

struct capture *capture_add_unlocking(CUstream stream)
{
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return NULL;
    *capture = (struct capture){.stream = named(stream), .thread = pthread_self()};
    LL_APPEND(captures, capture);

    /* Measured: the driver too holds a capture back while another thread frees, and a wait that has
     * already reached the driver harms no capture. After a second it surely has, and its kernel may
     * be waiting for this thread. */
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + SECOND;
    while (excluding > 0 && RULE(a_capture_waits_for_frees) && lock_wait_until_unlocking(deadline))
        continue;
    return capture;
}

void capture_note_begun(struct capture *capture, CUresult result)
{
    CUcontext context = result == CUDA_SUCCESS ? driver_stream_context(capture->stream) : NULL;
    lock_take();
    capture->context = context;
    capture->begun = true;
    if (result != CUDA_SUCCESS)
        drop(capture);
    lock_release();
}

static struct capture *capture_on(CUstream stream)
{
    struct capture *capture;
    LL_FOREACH (captures, capture)
        if (capture->begun && capture->stream == stream &&
            (stream != CU_STREAM_PER_THREAD || pthread_equal(capture->thread, pthread_self())))
            return capture;
    return NULL;
}

void capture_note_ended(CUstream stream, CUresult result)
{
    lock_take();
    bool ended = capture_on(named(stream)) != NULL;
    if (ended && result != CUDA_SUCCESS) {
        lock_release();
        ended = driver_capture_has_ended(named(stream));
        lock_take();
    }
    struct capture *capture = ended ? capture_on(named(stream)) : NULL;
    if (capture)
        drop(capture);
    lock_release();
}

void captures_forget(CUcontext context)
{
    for (struct capture **link = &captures; *link;) {
        struct capture *capture = *link;
        if (capture->context == context) {
            *link = capture->next;
            free(capture);
        } else {
            link = &capture->next;
        }
    }
}
