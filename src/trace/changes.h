/* What has changed since the trace was last brought up to date, for a condensed trace.
 *
 * Live blocks are followed from the start, since a batch has to say how many bytes were live at the
 * most. Until changes_start_holding(), the caller writes each event itself. From then on, only
 * changes_write() does, and a block that came and went in between is just a count. So the memory
 * that this takes goes with the blocks that are live, and not with time.
 *
 * The caller does the locking. If the host runs out of memory, the trace stops. */
#pragma once

#include "trace/definitions.h"

/* A call on a block, in the trace's numbers. */
struct block_call {
    uint64_t thread, pool, address, size, stack;
    uint64_t detail; /* the outcome, the kind of free, or the address of a mapping */
};

void changes_note_allocation(const struct traced_pool *pool, struct block_call call);
void changes_note_free(struct block_call call);
void changes_note_reserved(const struct traced_pool *pool, uint64_t pool_number, size_t bytes);

/* If the reset isn't written, the context's blocks count as freed. */
void changes_note_reset(uint64_t context, bool is_written);

/* Writes an empty batch, which tells a reader that the condensing begins. */
void changes_start_holding(void);
bool changes_are_held(void);

/* Only the last is kept: of a block, of a name, and of a device. */
void changes_hold_mapping(struct block_call call);
void changes_hold_mark(uint64_t thread, uint64_t name, uint64_t number);
void changes_hold_charge(int device, size_t bytes);

/* Whether one was dropped, since the driver's memory changed after it, and none has come since. */
bool changes_lack_a_charge(void);

/* Writes two batches, unless nothing has changed: one up to the last allocation, and one with the
 * frees since then. So what a program held before it freed everything, as Python does at its
 * shutdown, is in the trace. It calls neither malloc nor free. */
void changes_write(void);

/* Must follow each changes_write() but the last. */
void changes_tidy(void);
