/* Counts the program's calls that the hooks have passed straight to the driver. */
#include "driver/context.h"
#include "external/counts.h"
#include "external/registrations.h"
#include "heap/context_lifecycle.h"
#include "heap/counters.h"
#include "heap/heap.h"
#include "heap/reclaim.h"
#include "heap/thread_cache.h"
#include "os/lock.h"

/* NULL if none that works is current. */
static struct context *current_context_unlocking(void)
{
    struct current current;
    lock_release();
    CUresult result = driver_current(&current);
    lock_take();
    return result == CUDA_SUCCESS ? context_for_unlocking(&current) : NULL;
}

/* From here on it is like a block that was allocated during a capture: it is counted and traced
 * with the others, and the driver gets its free. */
static void adopt_unlocking(const struct odd_call *call, const struct stack *stack)
{
    struct context *context = current_context_unlocking();
    struct pool *pool = context ? pool_for_program(context, call->kind, 0) : NULL;
    /* Under CUPOOL_CHECK, a pool's blocks all have guards. */
    if (!pool || pool->policy.guard_size > 0)
        return;
    reclaim_forget_overlapping(pool, call->address, call->size);
    const struct block *block = block_create(&(struct block){.pool = pool,
                                                             .role = ROLE_WHOLE,
                                                             .address = call->address,
                                                             .size = call->size,
                                                             .requested = call->size,
                                                             .shape.levels = call->is_mipmapped,
                                                             .is_array = pool->policy.holds_arrays,
                                                             .single_use = true});
    if (!block)
        return;
    thread_caches_update_peak(pool->account);
    trace_allocation(block_for_trace(block), stack, OUTCOME_EXTERNAL);
}

CUresult heap_count_odd_call(const struct odd_call *call)
{
    heap_watch_exit();
    if (call->result != CUDA_SUCCESS)
        heap_note_failure(call->kind, call->size, call->result);
    bool has_block = call->address != 0 && call->size > 0 && call->size < POOL_SIZE_LIMIT;
    const struct stack *stack = has_block ? stacks_current() : NULL;
    lock_take();
    if (has_block)
        adopt_unlocking(call, stack);
    struct stats *stats = counters_of(call->kind, counters_current_device_unlocking(call->kind));
    if (stats)
        stats_count_driver_time(stats, call->time);
    lock_release();
    return heap_count_bypass(call->kind, BYPASS_ARGUMENTS, call->result);
}

void heap_count_registration(uintptr_t address, size_t size, uint64_t time)
{
    const struct stack *stack = stacks_current();
    lock_take();
    const struct context *context = current_context_unlocking();
    if (context)
        registrations_add(context, address, size, time, stack);
    lock_release();
}

void heap_count_external_failure(enum kind kind, int device, size_t size, CUresult error,
                                 uint64_t time)
{
    /* It writes the message, if the program doesn't recover. */
    if (error == CUDA_ERROR_OUT_OF_MEMORY)
        heap_start_scavenger();
    lock_take();
    struct external_counts *counts = external_counts_on_unlocking(kind, device);
    if (counts) {
        stats_count_failure(&counts->stats);
        stats_count_driver_time(&counts->stats, time);
    }
    lock_release();
    if (counts)
        heap_note_failure_on(counts->stats.device, kind, size, error);
}
