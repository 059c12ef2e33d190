/* Tells the trace what the heap does. Events are written under the heap's lock, so their order is
 * the one that the heap saw. Without a trace, each call is one test. A private pool's blocks are
 * left out. */
#pragma once

#include "heap/state.h"
#include "trace/file.h"
#include "trace/stacks.h"

/* Memory as the program knows it. A stream-ordered block has an account, but no pool. */
struct subject {
    const struct account *account;
    const struct pool *pool;
    uintptr_t address;
    size_t size;
};

static inline struct subject subject_of(const struct block *block)
{
    return (struct subject){block->pool->account, block->pool, block->address, size_asked(block)};
}

void journal_allocation(struct subject subject, enum outcome outcome);
void journal_free(struct subject subject, enum manner manner);

/* Brackets a free that the driver makes. It counts only if it succeeds; but by then another thread
 * may have the address, and that allocation must come after it in the trace. */
struct pending_free {
    struct pending_free *next;
    bool begun, written;
    uint64_t thread, pool, address, size, stack, manner;
};

void journal_freeing(struct pending_free *pending, struct subject subject, enum manner manner);
void journal_freed(struct pending_free *pending, bool succeeded);

void journal_failure(struct subject subject, CUresult error);

/* Follows a change in the account's reserved bytes. `pool` is NULL for stream-ordered memory. */
void journal_reserved(const struct account *account, const struct pool *pool);

void journal_reset(const struct context *context);
void journal_export(const struct block *block, enum intent intent);

/* `device` is NULL for all. */
void journal_flush(enum flush_cause cause, const struct device *device);
void journal_fork(void);

struct finding {
    enum bug bug;
    struct subject subject;
    size_t offset;
    struct stack *allocated, *freed;
};

void journal_finding(const struct finding *finding);
