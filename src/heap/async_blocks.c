#include "heap/async_blocks.h"

#include "driver/async_pool.h"
#include "heap/async_pool.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/janitor.h"

static bool list(struct async_block *block)
{
    HASH_ADD(hh, heap.async_blocks, address, sizeof block->address, block);
    return block->hh.tbl != NULL;
}

/* NULL if the host is out of memory. */
static struct async_block *create(struct account *account, uintptr_t address, size_t size)
{
    struct async_block *block = malloc(sizeof *block);
    if (block) {
        *block = (struct async_block){.address = address, .size = size, .account = account};
        if (list(block))
            return block;
    }
    free(block);
    return NULL;
}

struct async_block *async_blocks_take(uintptr_t address)
{
    struct async_block *block;
    HASH_FIND(hh, heap.async_blocks, &address, sizeof address, block);
    if (!block || address == 0)
        return NULL;
    HASH_DEL(heap.async_blocks, block);
    stats_count_free(&block->account->stats, block->size);
    return block;
}

void async_blocks_put_back(struct async_block *block)
{
    if (list(block))
        stats_uncount_free(&block->account->stats, block->size);
    else
        free(block);
}

/* May unlock. */
static struct device *device_of(uintptr_t address)
{
    if (heap.devices && !heap.devices->next)
        return heap.devices;
    heap_unlock();
    int ordinal = driver_device_of(address);
    heap_lock();
    return contexts_device(ordinal);
}

/* May unlock. */
static void count(struct device *device, uintptr_t address, size_t size, CUmemoryPool from)
{
    struct account *account = &device->accounts[KIND_ASYNC];
    /* A record at address 0 keeps uthash from freeing the table whenever it empties. */
    if (!heap.async_blocks)
        create(account, 0, 0);
    /* It has been freed past the hooks. */
    free(async_blocks_take(address));
    if (!create(account, address, size))
        return;

    size_t peak = account->stats.peak_bytes;
    stats_count_allocation(&account->stats, size);
    account->stats.bypassed[BYPASS_DISABLED] += !(heap.pooled_kinds & 1U << KIND_ASYNC);
    async_pool_note(device, from);
    if (account->stats.peak_bytes > peak) {
        async_pool_grown(device);
        janitor_start();
    }
}

/* May unlock. */
static bool is_captured(CUstream stream)
{
    if (!captures_active() || stream == CU_STREAM_LEGACY)
        return false;
    heap_unlock();
    bool captured = !driver_capture_has_ended(stream);
    heap_lock();
    return captured;
}

void heap_count_async(uintptr_t address, size_t size, CUmemoryPool from, CUstream stream)
{
    heap_lock();
    /* In a capture it is a graph's node, whose memory comes and goes with the graph's launches. */
    bool captured = is_captured(stream);
    struct device *device = captured ? NULL : device_of(address);
    if (device)
        count(device, address, size, from);
    heap_unlock();
    if (captured)
        heap_count_bypass(KIND_ASYNC, BYPASS_CAPTURE, CUDA_SUCCESS);
}
