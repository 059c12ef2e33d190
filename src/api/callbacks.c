#include "api/callbacks.h"

#include "api/live_blocks.h"
#include "api/resource.h"
#include "api/start.h"
#include "api/status.h"
#include "cupool/callbacks.h"
#include "driver/streams.h"

_Thread_local bool in_callback;

struct custom {
    cupool_resource resource;
    cupool_callbacks callbacks;
    struct live_blocks live;
};

/* Sets a message for a callback that failed without setting one, since an older message would
 * mislead. */
static cupool_status ensure_message(const struct custom *custom, cupool_status status,
                                    const char *action, size_t size, unsigned long failures_before)
{
    if (status == CUPOOL_OK || status_failures() != failures_before)
        return status;
    return cupool_fail(status, "%s: can't %s %zu bytes: the callback gave %s",
                       custom->resource.description, action, size, cupool_status_name(status));
}

static cupool_status call_allocate(const struct custom *custom, size_t size, CUstream stream,
                                   void **pointer)
{
    bool nested = in_callback;
    unsigned long failures = status_failures();
    in_callback = true;
    cupool_status status =
        custom->callbacks.allocate(custom->callbacks.user, size, stream, pointer);
    in_callback = nested;
    if (status == CUPOOL_OK && !*pointer)
        return resource_status(&custom->resource, CUDA_ERROR_OUT_OF_MEMORY, "allocate", size);
    return ensure_message(custom, status, "allocate", size, failures);
}

static cupool_status call_deallocate(const struct custom *custom, struct live_block entry,
                                     CUstream stream)
{
    unsigned long failures = status_failures();
    cupool_status status = custom->callbacks.deallocate(custom->callbacks.user,
                                                        (void *)entry.address, entry.size, stream);
    return ensure_message(custom, status, "deallocate", entry.size, failures);
}

static cupool_status record_allocation(struct custom *custom, struct live_block entry,
                                       CUstream stream)
{
    const cupool_resource *resource = &custom->resource;
    bool aligned = entry.address % resource->alignment == 0;
    if (aligned && live_blocks_add(&custom->live, entry))
        return CUPOOL_OK;
    /* If the address is already live, don't deallocate it: its first owner is still using it. */
    if (live_blocks_take(&custom->live, entry.address, &(size_t){0}).size > 0)
        return cupool_fail(CUPOOL_ERROR_WRONG_POINTER, "%s: the callback gave %p, which is live",
                           resource->description, (void *)entry.address);
    call_deallocate(custom, entry, stream);
    if (aligned)
        return resource_status(resource, CUDA_ERROR_OUT_OF_MEMORY, "allocate", entry.size);
    return cupool_fail(CUPOOL_ERROR_WRONG_POINTER,
                       "%s: the callback gave %p, which is not aligned to %zu bytes",
                       resource->description, (void *)entry.address, resource->alignment);
}

static cupool_status allocate(cupool_resource *resource, size_t size, CUstream stream,
                              uintptr_t *address)
{
    struct custom *custom = (struct custom *)resource;
    stream = resource->supports_streams ? stream : CUPOOL_NO_STREAM;
    void *pointer = NULL;
    cupool_status status = call_allocate(custom, size, stream, &pointer);
    *address = (uintptr_t)pointer;
    if (status == CUPOOL_OK)
        status = record_allocation(custom, (struct live_block){.address = *address, .size = size},
                                   stream);
    if (status != CUPOOL_OK)
        live_blocks_count_failure(&custom->live);
    return status;
}

static cupool_status wait_for(const cupool_resource *resource, CUstream stream, size_t size)
{
    cupool_status status = start_driver();
    if (status != CUPOOL_OK)
        return status;
    return resource_status(resource, driver_wait_for_programs_stream(stream), "deallocate", size);
}

static cupool_status deallocate(cupool_resource *resource, uintptr_t address, size_t size,
                                CUstream stream)
{
    struct custom *custom = (struct custom *)resource;
    struct live_block entry = live_blocks_take(&custom->live, address, &size);
    cupool_status status = resource_check_block(resource, address, size, entry.size);
    if (status != CUPOOL_OK)
        return status;
    if (!resource->supports_streams && stream != CUPOOL_NO_STREAM) {
        status = wait_for(resource, stream, size);
        stream = CUPOOL_NO_STREAM;
    }
    if (status == CUPOOL_OK)
        status = call_deallocate(custom, entry, stream);
    if (status != CUPOOL_OK)
        live_blocks_put_back(&custom->live, entry);
    return status;
}

static cupool_status release_nothing(cupool_resource *resource)
{
    (void)resource;
    return CUPOOL_OK;
}

static struct stats read_stats(cupool_resource *resource)
{
    struct stats stats = live_blocks_stats(&((struct custom *)resource)->live);
    stats.reserved_bytes = stats.live_bytes;
    stats.peak_reserved_bytes = stats.peak_bytes;
    return stats;
}

static void close_custom(cupool_resource *resource)
{
    struct custom *custom = (struct custom *)resource;
    for (struct live_block entry; (entry = live_blocks_take_next(&custom->live)).size > 0;)
        call_deallocate(custom, entry, CUPOOL_NO_STREAM);
    if (custom->callbacks.destroy)
        custom->callbacks.destroy(custom->callbacks.user);
}

static const struct resource_functions functions = {allocate, deallocate, release_nothing,
                                                    read_stats, close_custom};

cupool_status cupool_callback_resource_create(const cupool_callbacks *callbacks,
                                              cupool_resource **resource)
{
    REFUSE_NULL(resource);
    *resource = NULL;
    REFUSE_NULL(callbacks);
    REFUSE_NULL(callbacks->allocate);
    REFUSE_NULL(callbacks->deallocate);
    cupool_status status = resource_check_reserved(callbacks->reserved);
    if (status != CUPOOL_OK)
        return status;
    if (callbacks->alignment & (callbacks->alignment - 1))
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "an alignment of %zu is not a power of two", callbacks->alignment);
    if (callbacks->device < CUPOOL_NO_DEVICE)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT, "there is no device %d",
                           callbacks->device);
    if (!callbacks->device_accessible && !callbacks->host_accessible)
        return cupool_fail(CUPOOL_ERROR_INVALID_ARGUMENT,
                           "set device_accessible or host_accessible, or both");

    cupool_resource like = {.functions = &functions,
                            .device = callbacks->device,
                            .device_accessible = callbacks->device_accessible,
                            .host_accessible = callbacks->host_accessible,
                            .supports_streams = callbacks->supports_streams,
                            .alignment = callbacks->alignment > 0 ? callbacks->alignment : 1};
    struct custom *custom = resource_new(
        sizeof *custom, &like, "%s", callbacks->description ? callbacks->description : "callbacks");
    if (!custom)
        return CUPOOL_ERROR_OUT_OF_MEMORY;
    custom->callbacks = *callbacks;
    custom->live = (struct live_blocks)LIVE_BLOCKS_EMPTY;
    *resource = &custom->resource;
    return CUPOOL_OK;
}
