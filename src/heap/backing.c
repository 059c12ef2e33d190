#include "heap/backing.h"

#include "driver/memory.h"
#include "driver/registered.h"
#include "os/huge_pages.h"
#include "trace/nvtx.h"

CUresult backing_allocate_unlocking(const struct pool *pool, struct backed_memory *memory)
{
    const struct pool_policy *policy = &pool->policy;
    size_t size = memory->size;
    uintptr_t *address = &memory->address;
    uint64_t began = account_unlock_for_driver();
    nvtx_begin("miss: %s, %zu bytes", kind_name(policy->kind), size);
    CUresult result = memory->registered ? driver_register(policy->flags, size, address)
                                         : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
        memory->registered = false;
        result = policy->backing == BACKING_UPSTREAM
                     ? policy->upstream.allocate(policy->upstream.self, size, address)
                     : driver_allocate(policy->kind, policy->flags, size, address);
    }
    nvtx_end();
    account_lock_after_driver(pool->account, began);
    return result;
}

void backing_release_unlocking(const struct pool *pool, struct backed_memory memory)
{
    const struct pool_policy *policy = &pool->policy;
    CUcontext context = pool->context->handle;
    uint64_t began = account_unlock_for_driver();
    nvtx_begin("release: %s, %zu bytes", kind_name(policy->kind), memory.size);
    if (policy->backing == BACKING_UPSTREAM)
        policy->upstream.deallocate(policy->upstream.self, memory.address, memory.size);
    else if (memory.registered)
        driver_unregister(context, memory.address, memory.size);
    else
        driver_release(context, policy->kind, memory.address);
    nvtx_end();
    account_lock_after_driver(pool->account, began);
}

void backing_forget(struct backed_memory memory)
{
    if (memory.registered)
        huge_pages_unmap((void *)memory.address, memory.size);
}
