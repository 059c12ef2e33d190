/* The events of the trace. They are written under the lock, so their order is the one that the heap
 * saw. Without a trace, each function is one test.
 *
 * An event is in the file when its function returns, so a process that is killed doesn't lose it.
 * Marks and the blocks of inner pools are too many for that, and wait in trace/backlog.h for the
 * next other event or trace_tick(). Once half of the limit is used, most events wait for a batch
 * (trace/batches.h).
 *
 * A `stack` is that of the program's call, from stacks_current() before the lock was taken, or
 * NULL. */
#pragma once

#include "trace/changes.h"
#include "trace/definitions.h"
#include "trace/file.h"

/* Memory as the program knows it. `pool` is NULL for memory that the trace leaves out. */
struct traced_block {
    const struct traced_pool *pool;
    uintptr_t address;
    size_t size;
};

/* It takes the lock itself. */
void trace_start(const struct options *options, const struct process *process);

void trace_stop(uint64_t unchecked_blocks);

/* Writes what has waited in memory and is due. To be called about every 100 ms. */
void trace_tick(void);

/* For the driver's memory, and not an inner pool's. */
void trace_allocation(struct traced_block block, const struct stack *stack, enum outcome outcome);
void trace_free(struct traced_block block, const struct stack *stack, enum free_kind kind);

/* A free that the driver is making. It counts only if it succeeds. But by then another thread may
 * have been given the address, and the free must come before that allocation in the trace. */
struct unfinished_free {
    struct unfinished_free *next;
    bool traced, written;
    struct block_call call;
};

void trace_free_begins(struct unfinished_free *call, struct traced_block block,
                       const struct stack *stack, enum free_kind kind);
void trace_free_ends(struct unfinished_free *call, bool succeeded);

void trace_failure(const struct traced_pool *pool, size_t size, const struct stack *stack,
                   unsigned error);

/* Follows a change in the reserved bytes of the pool's kind and device. `pool` may be NULL. */
void trace_reserved(const struct traced_pool *pool, size_t bytes);

/* Follows the end of a context, which is named by its number. */
void trace_reset(uint64_t context, const struct stack *stack);

void trace_export(struct traced_block block, const struct stack *stack, enum export_reason reason);

/* `device` is NO_DEVICE for all. */
void trace_flush(enum flush_cause cause, int device);

void trace_fork(void);

/* Says where the program can now reach a live block whose address in the trace is only a number. */
void trace_mapping(struct traced_block block, uintptr_t address);

/* What NVML charges to the process on a device. `stack` is that of the call which was the cause. */
void trace_charge(int device, size_t bytes, enum charge_cause cause, const struct stack *stack);

/* Whether a condensed trace wants the figure again, even if it hasn't changed. */
bool trace_lacks_a_charge(void);

/* Says that something is missing from the trace. `detail` may be NULL. */
void trace_blind_spot(enum blind_spot spot, const char *detail);

/* A driver function that is no allocation has run out of memory. `device` may be NO_DEVICE. */
void trace_call_failure(int device, const char *function, const struct stack *stack);

/* A bug that CUPOOL_CHECK has found. */
struct finding {
    enum bug bug;
    struct traced_block block;
    size_t offset;
    const struct stack *allocated, *freed, *found;
};

void trace_finding(const struct finding *finding);
