/* The hooks that share device memory between processes.
 *
 * The driver's handle names a whole allocation, so the importer of a sub-block would silently get
 * the start of its slab. A sub-block's handle therefore carries its offset, in bytes that the
 * driver leaves as zeros, and has the driver's own bytes inverted, so that only cupool can open it.
 */
#include "driver/memory.h"
#include "heap/heap.h"
#include "heap/retry.h"
#include "hook/watch.h"
#include "os/debug.h"
#include "os/lock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A trailer is this, above the offset in grains. Processes of different releases must agree on it.
 */
#define MAGIC ((uint64_t)0xc09001)
enum { OFFSET_BITS = 40, TRAILER_AT = CU_IPC_HANDLE_SIZE - sizeof(uint64_t) };

/* One for each open that hasn't been closed, newest first, since a reset leaves stale ones. */
struct import {
    struct import *next;
    CUdeviceptr address, base;
};

static struct import *imports;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t trailer_of(const CUipcMemHandle *handle)
{
    uint64_t trailer;
    memcpy(&trailer, handle->reserved + TRAILER_AT, sizeof trailer);
    return trailer;
}

static void invert(CUipcMemHandle *handle, uint64_t trailer)
{
    for (size_t i = 0; i < TRAILER_AT; i++)
        handle->reserved[i] = (char)(RULE(only_cupool_opens_a_sub_block) ? ~handle->reserved[i]
                                                                         : handle->reserved[i]);
    memcpy(handle->reserved + TRAILER_AT, &trailer, sizeof trailer);
}

HOOK(cuIpcGetMemHandle, (CUipcMemHandle * handle, CUdeviceptr address), (handle, address))
{
    struct extent extent;
    uintptr_t shown =
        heap_look_up(address, RULE(an_export_ends_reuse) ? INTENT_ALTER : INTENT_READ, &extent);
    CUresult result = WATCHED(HOOK_cuIpcGetMemHandle, WITH_IDLE_MEMORY(real(handle, shown)));
    if (result == CUDA_SUCCESS && heap_has_carved_upstream(address)) {
        extent.offset = driver_offset_of(address);
        extent.carved = extent.offset > 0;
    }
    if (result != CUDA_SUCCESS || !extent.carved)
        return result;
    if (trailer_of(handle) != 0 || extent.offset % DRIVER_GRAIN != 0) {
        *handle = (CUipcMemHandle){0};
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    invert(handle, MAGIC << OFFSET_BITS | extent.offset / DRIVER_GRAIN);
    return CUDA_SUCCESS;
}

static void add_import(struct import *import)
{
    mutex_take(&lock);
    LL_PREPEND(imports, import);
    mutex_release(&lock);
}

static struct import *take_import(CUdeviceptr address)
{
    mutex_take(&lock);
    struct import *import;
    LL_SEARCH_SCALAR(imports, import, address, address);
    if (import)
        LL_DELETE(imports, import);
    mutex_release(&lock);
    return import;
}

typedef CUresult open_call(CUdeviceptr *out, CUipcMemHandle handle, unsigned flags);

static CUresult open_handle(open_call *real, CUdeviceptr *out, CUipcMemHandle handle,
                            unsigned flags)
{
    uint64_t trailer = trailer_of(&handle);
    size_t offset = 0;
    if (trailer >> OFFSET_BITS == MAGIC) {
        if (RULE(an_import_keeps_its_offset))
            offset = (trailer - (MAGIC << OFFSET_BITS)) * DRIVER_GRAIN;
        invert(&handle, 0);
    }
    struct import *import = malloc(sizeof *import);
    CUresult result =
        import ? WATCHED(HOOK_cuIpcOpenMemHandle, WITH_IDLE_MEMORY(real(out, handle, flags)))
               : CUDA_ERROR_OUT_OF_MEMORY;
    if (result != CUDA_SUCCESS) {
        free(import);
        return result;
    }
    *import = (struct import){.address = *out + offset, .base = *out};
    *out = import->address;
    add_import(import);
    return CUDA_SUCCESS;
}

HOOK(cuIpcOpenMemHandle, (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags),
     (out, handle, flags))
{
    return open_handle(real, out, handle, flags);
}

HOOK(cuIpcOpenMemHandle_v2, (CUdeviceptr * out, CUipcMemHandle handle, unsigned flags),
     (out, handle, flags))
{
    return open_handle(real, out, handle, flags);
}

HOOK(cuIpcCloseMemHandle, (CUdeviceptr address), (address))
{
    struct import *import = take_import(address);
    CUresult result = real(import ? import->base : address);
    if (import && result != CUDA_SUCCESS)
        add_import(import);
    else
        free(import);
    return result;
}
