/* Measures how much memory is free for other processes, and sets an account's shortage by that. */
#pragma once

#include "heap/pool.h"

/* Asks the device of an entered context. */
void headroom_measure_device_unlocking(struct account *account, const struct context *context);

/* Asks the host, and counts `wanted` more bytes as taken. */
void headroom_measure_host_unlocking(struct account *account, size_t wanted);

/* Passing a cgroup's limit gives no error to recover from, so the last quarter of a host account's
 * headroom counts as out of memory. */
bool headroom_has_run_out_on_host(const struct account *account);

/* Follows a miss, so that the very next free gives memory back if the card is nearly full. Asking
 * costs a tenth of a miss, so it does only if the answer may have changed. */
void headroom_watch_unlocking(const struct pool *pool);
