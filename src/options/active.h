/* The options that are in force in this process, once the heap has started. */
#pragma once

#include "options/options.h"
#include "stats/stats.h"

extern const struct options *const active_options;

/* Takes a copy. */
void options_activate(const struct options *options);

/* As if CUPOOL_POOLS were none from now on. It needs the lock, as does reading `pools`. */
void options_stop_pooling(void);

/* As if CUPOOL_FREE were sync. It comes before any allocation. */
void options_stop_deferring(void);

bool options_pool_kind(enum kind kind);

/* What CUPOOL_CACHE_LIMIT=auto lets a kind reserve, for its peak of live bytes and the size of the
 * memory that it takes from. */
size_t options_automatic_limit(size_t peak, size_t memory);
