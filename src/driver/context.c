#include "driver/context.h"

#include "driver/entries.h"
#include "os/units.h"

CUresult driver_current(struct current *current)
{
    *current = (struct current){0};
    CUresult result = REAL(cuCtxGetCurrent)(&current->handle);
    if (result != CUDA_SUCCESS)
        return result;

    /* Measured: both of these report a kernel's fault, even one that the program hasn't seen yet.
     * cuCtxGetId does so only when it is given no handle. */
    if (!REAL(cuCtxGetId))
        return REAL(cuCtxGetCacheConfig)(&(CUfunc_cache){0});
    unsigned long long id = 0;
    result = REAL(cuCtxGetId)(NULL, &id);
    current->id = id;
    return result;
}

int driver_current_device(void)
{
    CUdevice device;
    return REAL(cuCtxGetDevice)(&device) == CUDA_SUCCESS ? device : -1;
}

bool driver_current_is_green(void)
{
    void *green = NULL;
    return REAL(cuStreamGetGreenCtx) && REAL(cuStreamGetGreenCtx)(NULL, &green) == CUDA_SUCCESS &&
           green;
}

size_t driver_device_memory(int device)
{
    size_t total;
    return REAL(cuDeviceTotalMem_v2)(&total, device) == CUDA_SUCCESS ? total : 0;
}

bool driver_primary_is_active(int device)
{
    unsigned flags;
    int active;
    return REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && active;
}

/* Measured: cuMemAllocPitch rounds the width to the texture alignment, 512. */
size_t driver_pitch_alignment(void)
{
    int alignment;
    CUresult result = REAL(cuDeviceGetAttribute)(&alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
                                                 driver_current_device());
    return result == CUDA_SUCCESS ? (size_t)alignment : 0;
}

struct visit driver_visit(CUcontext context)
{
    struct visit visit = {.callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    visit.pushed = REAL(cuCtxPushCurrent_v2)(context);
    REAL(cuThreadExchangeStreamCaptureMode)(&visit.callers_mode);
    return visit;
}

void driver_leave(struct visit visit)
{
    REAL(cuThreadExchangeStreamCaptureMode)(&visit.callers_mode);
    if (visit.pushed == CUDA_SUCCESS)
        REAL(cuCtxPopCurrent_v2)(&(CUcontext){0});
}

CUresult driver_wait(CUcontext context)
{
    CUcontext handle;
    if (REAL(cuCtxGetCurrent)(&handle) == CUDA_SUCCESS && handle == context)
        return REAL(cuCtxSynchronize)();

    /* A real free fails when the caller's context has, whoever owns the memory. */
    struct current current;
    CUresult result = driver_current(&current);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_CONTEXT)
        return result;
    struct visit visit = driver_visit(context);
    result = visit.pushed == CUDA_SUCCESS ? REAL(cuCtxSynchronize)() : visit.pushed;
    driver_leave(visit);
    return result;
}

bool driver_can_poll(void)
{
    return REAL(cuCtxRecordEvent) != NULL;
}

/* An event needs a moment to pass even through an idle GPU. */
static CUresult query_for_a_moment(CUevent event)
{
    CUresult result = REAL(cuEventQuery)(event);
    for (int tries = 0; result == CUDA_ERROR_NOT_READY && tries < 5; tries++) {
        sleep_for(MILLISECOND / 20);
        result = REAL(cuEventQuery)(event);
    }
    return result;
}

enum activity driver_activity(CUcontext context)
{
    CUresult result;
    if (driver_can_poll()) {
        CUevent event;
        struct visit visit = driver_visit(context);
        result = REAL(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING);
        if (result == CUDA_SUCCESS) {
            result = REAL(cuCtxRecordEvent)(context, event);
            result = result == CUDA_SUCCESS ? query_for_a_moment(event) : result;
            REAL(cuEventDestroy_v2)(event);
        }
        driver_leave(visit);
    } else {
        result = driver_wait(context);
    }
    if (result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_OUT_OF_MEMORY)
        return ACTIVITY_BUSY;
    return result == CUDA_SUCCESS ? ACTIVITY_IDLE : ACTIVITY_FAILED;
}

CUcontext driver_stream_context(CUstream stream)
{
    CUcontext context;
    return REAL(cuStreamGetCtx)(stream, &context) == CUDA_SUCCESS ? context : NULL;
}

bool driver_capture_has_ended(CUstream stream)
{
    CUstreamCaptureStatus status;
    return REAL(cuStreamIsCapturing)(stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}
