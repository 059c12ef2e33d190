#include "command/replay/fake_driver.h"

#include "driver/library.h"

#include <string.h>

struct fake_driver fake_driver;

/* One saved context is enough, since cupool never nests cuCtxPushCurrent. */
static CUcontext before_push;

static CUresult do_nothing(void)
{
    return CUDA_SUCCESS;
}

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult get_current(CUcontext *context)
{
    *context = fake_driver.current;
    return CUDA_SUCCESS;
}

static CUresult get_id(CUcontext context, unsigned long long *id)
{
    context = context ? context : fake_driver.current;
    *id = context ? context->id : 0;
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult get_device(CUdevice *device)
{
    *device = fake_driver.current ? fake_driver.current->device : 0;
    return fake_driver.current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult push(CUcontext context)
{
    before_push = fake_driver.current;
    fake_driver.current = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context)
{
    *context = fake_driver.current;
    fake_driver.current = before_push;
    return CUDA_SUCCESS;
}

static CUresult get_total(size_t *total, CUdevice device)
{
    *total = card_size(device);
    return CUDA_SUCCESS;
}

static CUresult get_info(size_t *free_bytes, size_t *total)
{
    *total = card_size(fake_driver.current->device);
    *free_bytes = *total - card_used(fake_driver.current->device);
    return CUDA_SUCCESS;
}

static CUresult allocate_device(CUdeviceptr *out, size_t size)
{
    *out = card_allocate(fake_driver.current, size, true, &fake_driver.address);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult allocate_managed(CUdeviceptr *out, size_t size, unsigned flags)
{
    (void)flags;
    *out = card_allocate(fake_driver.current, size, false, &fake_driver.address);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult allocate_pinned(void **out, size_t size, unsigned flags)
{
    (void)flags;
    *out = (void *)card_allocate(fake_driver.current, size, false, &fake_driver.address);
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

CUresult fake_driver_free_async(CUdeviceptr address, CUstream stream)
{
    (void)stream;
    return free_device(address);
}

CUresult fake_driver_destroy(uintptr_t context)
{
    card_free_all((CUcontext)context);
    fake_driver.current = NULL;
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = (CUevent)&fake_driver;
    return CUDA_SUCCESS;
}

static CUresult query_event(CUevent event)
{
    (void)event;
    return fake_driver.busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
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
    /* Any other function fails. If it succeeded, the heap would read results that were never
     * set. */
    return not_supported;
}

void fake_driver_install(void)
{
    driver_bind(look_up, NULL);
}
