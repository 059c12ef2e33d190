#include "heap/async_blocks.h"

#include "driver/async_pool.h"
#include "heap/async_pool.h"
#include "heap/captures.h"
#include "heap/contexts.h"
#include "heap/janitor.h"

/* It outlives its block, because the driver tends to hand out the same addresses again. */
struct async_record {
    uintptr_t address;
    struct async_block block;
    UT_hash_handle hh;
};

static struct async_record *record_at(uintptr_t address)
{
    struct async_record *record;
    HASH_FIND(hh, heap.async_records, &address, sizeof address, record);
    return record;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it can't see that uthash moves the head on
static void drop_empty_records(void)
{
    struct async_record *record;
    struct async_record *following;
    HASH_ITER (hh, heap.async_records, record, following) {
        if (record->block.size == 0) {
            HASH_DEL(heap.async_records, record);
            free(record);
        }
    }
    heap.async_records_in_use = HASH_COUNT(heap.async_records);
}

/* NULL if the host is out of memory. */
static struct async_record *record_for(uintptr_t address)
{
    struct async_record *record = record_at(address);
    if (record)
        return record;
    if (HASH_COUNT(heap.async_records) > 2 * heap.async_records_in_use + 1024)
        drop_empty_records();
    record = malloc(sizeof *record);
    if (!record)
        return NULL;
    *record = (struct async_record){.address = address};
    HASH_ADD(hh, heap.async_records, address, sizeof address, record);
    if (record->hh.tbl)
        return record;
    free(record);
    return NULL;
}

// NOLINTEND(clang-analyzer-unix.Malloc)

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
    struct async_record *record = record_at(address);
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
