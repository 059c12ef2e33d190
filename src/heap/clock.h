/* The clock that idle blocks age by: the real one, or in a replay the trace's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on, the time is what the caller keeps in `now`. */
void clock_replay(const uint64_t *now);
bool clock_is_replayed(void);

uint64_t clock_now(void);
