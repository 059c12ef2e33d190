/* Simulated stream capture: which calls it forbids, and what they do to it. */
#include "sim/sim.h"

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool objects_to_unsafe_call(CUstream stream)
{
    if (stream->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
        thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return pthread_equal(stream->capturer, pthread_self()) ||
           (stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
            thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

/* With a context, every capture in it objects. */
static CUresult invalidate(CUcontext waited_for)
{
    CUresult result = CUDA_SUCCESS;
    CUcontext context;
    CUstream stream;
    LL_FOREACH (sim_contexts, context) {
        LL_FOREACH (context->streams, stream) {
            if (stream->capture != CU_STREAM_CAPTURE_STATUS_NONE &&
                (waited_for ? waited_for == context : objects_to_unsafe_call(stream))) {
                stream->capture = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
                result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
            }
        }
    }
    return result;
}

CUresult capture_forbid_unsafe_call(void)
{
    return invalidate(NULL);
}

CUresult capture_forbid_wait(CUcontext context)
{
    return invalidate(context);
}

/* It touches only the thread's own mode, so no fault is injected here. */
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(NEED_CONTEXT);
    while (sim_current()->freeing > 0)
        sim_wait();
    stream = stream_named(stream);
    if (stream->capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture_mode = mode;
    stream->capturer = pthread_self();
    stream->graph = graph_new_number();
    return CUDA_SUCCESS;
}

CUresult begin_recapture(CUstream stream,
                         CUstreamCaptureMode mode) __asm__("cuStreamBeginRecaptureToGraph");
CUresult begin_recapture(CUstream stream, CUstreamCaptureMode mode)
{
    return cuStreamBeginCapture(stream, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER(NEED_CONTEXT);
    stream = stream_named(stream);
    CUstreamCaptureStatus status = stream->capture;
    stream->capture = CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph_numbered(stream->graph) : NULL;
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
        return CUDA_ERROR_ILLEGAL_STATE;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER(NEED_CONTEXT);
    *status = stream_named(stream)->capture;
    return CUDA_SUCCESS;
}
