#include "replay/stand_in.h"

#include "driver/library.h"

#include <string.h>

struct stand_in stand_in;

/* cupool's visits to a context don't nest. */
static CUcontext before_visit;

static CUresult do_nothing(void)
{
    return CUDA_SUCCESS;
}

static CUresult refuse(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult get_current(CUcontext *context)
{
    *context = stand_in.current;
    return CUDA_SUCCESS;
}

static CUresult get_id(CUcontext context, unsigned long long *id)
{
    context = context ? context : stand_in.current;
    *id = context ? context->id : 0;
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult get_device(CUdevice *device)
{
    *device = stand_in.current ? stand_in.current->device : 0;
    return stand_in.current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult push(CUcontext context)
{
    before_visit = stand_in.current;
    stand_in.current = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context)
{
    *context = stand_in.current;
    stand_in.current = before_visit;
    return CUDA_SUCCESS;
}

static CUresult get_total(size_t *total, CUdevice device)
{
    *total = card_size(device);
    return CUDA_SUCCESS;
}

static CUresult get_info(size_t *free_bytes, size_t *total)
{
    *total = card_size(stand_in.current->device);
    *free_bytes = *total - card_used(stand_in.current->device);
    return CUDA_SUCCESS;
}

static CUresult allocate_device(CUdeviceptr *out, size_t size)
{
    *out = card_allocate(stand_in.current, size, true, &stand_in.address);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult allocate_managed(CUdeviceptr *out, size_t size, unsigned flags)
{
    (void)flags;
    *out = card_allocate(stand_in.current, size, false, &stand_in.address);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult allocate_pinned(void **out, size_t size, unsigned flags)
{
    (void)flags;
    *out = (void *)card_allocate(stand_in.current, size, false, &stand_in.address);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult free_device(CUdeviceptr address)
{
    return card_free(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult free_pinned(void *pointer)
{
    return free_device((uintptr_t)pointer);
}

CUresult stand_in_free_async(CUdeviceptr address, CUstream stream)
{
    (void)stream;
    return free_device(address);
}

CUresult stand_in_destroy(uintptr_t context)
{
    card_free_all((CUcontext)context);
    stand_in.current = NULL;
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = (CUevent)&stand_in;
    return CUDA_SUCCESS;
}

static CUresult query_event(CUevent event)
{
    (void)event;
    return stand_in.busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult is_capturing(CUstream stream, CUstreamCaptureStatus *status)
{
    (void)stream;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

static void *look_up(void *library, const char *name)
{
    (void)library;
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"cuCtxGetCurrent", get_current},
        {"cuCtxGetId", get_id},
        {"cuCtxGetDevice", get_device},
        {"cuCtxPushCurrent_v2", push},
        {"cuCtxPopCurrent_v2", pop},
        {"cuDeviceTotalMem_v2", get_total},
        {"cuMemGetInfo_v2", get_info},
        {"cuMemAlloc_v2", allocate_device},
        {"cuMemAllocManaged", allocate_managed},
        {"cuMemHostAlloc", allocate_pinned},
        {"cuMemFree_v2", free_device},
        {"cuMemFreeHost", free_pinned},
        {"cuEventCreate", create_event},
        {"cuEventQuery", query_event},
        {"cuStreamIsCapturing", is_capturing},
        /* No work ever runs here, so there is none to order or to wait for. */
        {"cuCtxSynchronize", do_nothing},
        {"cuCtxRecordEvent", do_nothing},
        {"cuEventRecord", do_nothing},
        {"cuEventSynchronize", do_nothing},
        {"cuEventDestroy_v2", do_nothing},
        {"cuStreamSynchronize", do_nothing},
        {"cuStreamWaitEvent", do_nothing},
        {"cuThreadExchangeStreamCaptureMode", do_nothing},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    /* A success would have the heap use results that nothing has set. */
    return refuse;
}

void stand_in_install(void)
{
    driver_bind(look_up, NULL);
}
