/* The default pool of the program's own cudaMallocAsync calls.
 *
 * The driver empties that pool at every synchronization, unless its release threshold is raised. So
 * cupool raises it to the cache limit, and trims the pool where it would release an idle block.
 * Once the program sets the threshold itself, the pool is the program's, and cupool only reads it.
 */
#pragma once

#include "heap/state.h"

/* Follows every allocation. `from` is the pool that the program has named, or NULL. */
void async_pool_note(struct device *device, CUmemoryPool from);

/* The rest may unlock. */

/* Follows an allocation that has made a new peak. The first opens the pool. */
void async_pool_grown(struct device *device);

/* The janitor's: applies decay and headroom. */
void async_pool_tend(struct device *device);

/* Gives back all that is idle on the device, or on all of them if that is NULL. */
void async_pool_flush(struct device *device);
