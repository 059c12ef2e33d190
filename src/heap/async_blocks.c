#include "heap/async_blocks.h"

#include "driver/async_pool.h"
#include "heap/async_pool.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/janitor.h"
#include "heap/journal.h"
#include "heap/keyed.h"

/* It outlives its block, because the driver tends to hand out the same addresses again. */
struct async_record {
    struct keyed key;
    struct async_block block;
};

static void drop_empty_records(void)
{
    struct keyed *key;
    struct keyed *following;
    HASH_ITER (hh, heap.async_records, key, following)
        if (((struct async_record *)key)->block.size == 0)
            keyed_drop(&heap.async_records, key);
    heap.async_records_in_use = HASH_COUNT(heap.async_records);
}

/* NULL if the host is out of memory. */
static struct async_record *record_for(uintptr_t address)
{
    struct async_record *record = keyed_find(heap.async_records, address);
    if (record)
        return record;
    if (HASH_COUNT(heap.async_records) > 2 * heap.async_records_in_use + 1024)
        drop_empty_records();
    return keyed_add(&heap.async_records, address, sizeof *record);
}

static struct async_block empty(struct async_record *record)
{
    struct async_block block = record->block;
    if (block.size > 0)
        stats_count_free(&block.account->stats, block.size);
    record->block.size = 0;
    return block;
}

struct async_block async_blocks_take(uintptr_t address)
{
    struct async_record *record = keyed_find(heap.async_records, address);
    return record ? empty(record) : (struct async_block){0};
}

void async_blocks_put_back(uintptr_t address, struct async_block block)
{
    struct async_record *record = record_for(address);
    if (!record || record->block.size > 0)
        return;
    record->block = block;
    stats_uncount_free(&block.account->stats, block.size);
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
    struct async_record *record = record_for(address);
    if (!record)
        return;
    /* Any block that is still there has been freed past the hooks. */
    empty(record);
    record->block = (struct async_block){size, account};

    size_t peak = account->stats.peak_bytes;
    stats_count_allocation(&account->stats, size);
    journal_allocation((struct subject){account, NULL, address, size}, OUTCOME_ASYNC);
    account->stats.bypassed[BYPASS_DISABLED] += !is_pooled(KIND_ASYNC);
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
