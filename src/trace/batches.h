/* When a long trace is condensed, and when its batches are written (trace/changes.h has what is in
 * them). Once half of CUPOOL_TRACE_LIMIT is used, changes are held, and the rest is rationed.
 *
 * The room that is left has to last for ten times as long as the run has taken, or for a day if
 * that is less; and after the first day, for as long again. So a batch that takes a thousandth of
 * the room is followed by a pause of a thousandth of that time. Batches that an event asks for are
 * rationed apart from the routine ones, at the same rate, and may run some way ahead of it. Only
 * what can't be left out uses the room up: blocks that stay, and new stacks and names.
 *
 * The caller does the locking. */
#pragma once

#include "trace/format.h"

#include <stdbool.h>

/* Starts the condensing, or writes a routine batch, if it is time to. */
void batches_write_if_due(void);

/* A small need is refused first, so that there is room left for a great one. */
enum need { NEED_SMALL, NEED_GREAT };

/* Brings the trace up to the present, for an event that is to follow. Returns false if that has
 * been asked for too often. */
bool batches_catch_up(enum need need);

/* For a failure or a finding that was refused. The last of each type is written just ahead of the
 * next batch, by when the program may have freed what was live. */
void batches_postpone(enum record_type type, uint64_t thread, const uint64_t *fields, size_t count);

/* Writes all that is held. It calls neither malloc nor free. */
void batches_finish(void);
