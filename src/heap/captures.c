#include "heap/captures.h"

#include "driver/context.h"
#include "heap/lanes.h"
#include "os/units.h"

struct capture {
    struct capture *next;
    CUstream stream;
    pthread_t thread;
    CUcontext context;
    bool begun; /* until then, it belongs to the thread that is beginning it */
};

/* The legacy stream can't be captured, so a null stream is the thread's own. */
static CUstream named(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static void drop(struct capture *capture)
{
    LL_DELETE(heap.captures, capture);
    free(capture);
}

void captures_count_wait(void)
{
    heap.waiting++;
}

bool captures_unlock_to_wait(void)
{
    if (captures_active())
        return false;
    captures_count_wait();
    heap_unlock();
    return true;
}

void captures_lock_after_wait(void)
{
    heap_lock();
    if (--heap.waiting == 0 && captures_active())
        heap_notify();
}

struct capture *heap_capture_beginning(CUstream stream)
{
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return NULL;
    *capture = (struct capture){.stream = named(stream), .thread = pthread_self()};

    /* Measured: the driver too holds a capture back while another thread frees, and a wait that is
     * already under way harms no capture. After a second it surely is, and its kernel may be
     * waiting for this thread. */
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + SECOND;
    heap_lock();
    lanes_recall();
    LL_APPEND(heap.captures, capture);
    while (heap.waiting > 0 && heap_wait_until(deadline))
        continue;
    heap_unlock();
    return capture;
}

void heap_capture_begun(struct capture *capture, CUresult result)
{
    CUcontext context = result == CUDA_SUCCESS ? driver_stream_context(capture->stream) : NULL;
    heap_lock();
    capture->context = context;
    capture->begun = true;
    if (result != CUDA_SUCCESS)
        drop(capture);
    heap_unlock();
}

static struct capture *capture_on(CUstream stream)
{
    struct capture *capture;
    LL_FOREACH (heap.captures, capture)
        if (capture->begun && capture->stream == stream &&
            (stream != CU_STREAM_PER_THREAD || pthread_equal(capture->thread, pthread_self())))
            return capture;
    return NULL;
}

void heap_capture_ended(CUstream stream, CUresult result)
{
    heap_lock();
    bool ended = capture_on(named(stream)) != NULL;
    if (ended && result != CUDA_SUCCESS) {
        heap_unlock();
        ended = driver_capture_has_ended(named(stream));
        heap_lock();
    }
    struct capture *capture = ended ? capture_on(named(stream)) : NULL;
    if (capture)
        drop(capture);
    heap_unlock();
}

void captures_forget(CUcontext context)
{
    for (struct capture **link = &heap.captures; *link;) {
        struct capture *capture = *link;
        if (capture->context == context) {
            *link = capture->next;
            free(capture);
        } else {
            link = &capture->next;
        }
    }
}
