/* The live allocations of a resource whose memory the heap doesn't hold, by address, with their
 * statistics. Thread-safe. */
#pragma once

#include "containers/address_map.h"
#include "cupool/resource.h"
#include "stats/stats.h"

#include <pthread.h>

/* It starts as LEDGER_EMPTY. While it has no entries it holds no memory, so it needs no cleanup. */
struct ledger {
    pthread_mutex_t lock;
    struct ledger_record *records; /* oldest first */
    struct address_map by_address; /* pointers to the same */
    struct stats stats;
};

#define LEDGER_EMPTY {.lock = PTHREAD_MUTEX_INITIALIZER}

struct entry {
    uintptr_t address;
    size_t size; /* 0 where there is no entry */

    /* For the plug-ins. */
    cupool_resource *resource;
    struct CUstream_st *stream;
};

/* Records and counts an allocation. Returns false, and does neither, if the address is there
 * already or the host is out of memory. */
bool ledger_add(struct ledger *ledger, struct entry entry);

void ledger_count_failure(struct ledger *ledger);

/* Returns the entry at the address. Unless `size` points to a different size, it also removes the
 * entry and counts a free. Call it before freeing the memory, since after that another thread may
 * be given the address. */
struct entry ledger_take(struct ledger *ledger, uintptr_t address, const size_t *size);

/* Undoes ledger_take, after a free that has failed. */
void ledger_put_back(struct ledger *ledger, struct entry entry);

/* Removes and returns the oldest entry. No other thread may be using the ledger. */
struct entry ledger_take_next(struct ledger *ledger);

/* Notes that the block is used on `stream`. If that is not the stream of its allocation, the
 * entry's stream becomes CUPOOL_NO_STREAM, so that its free waits for all streams. */
void ledger_note_stream(struct ledger *ledger, uintptr_t address, struct CUstream_st *stream);

struct stats ledger_stats(struct ledger *ledger);
