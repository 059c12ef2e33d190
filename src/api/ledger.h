/* The live allocations of a resource whose memory the heap doesn't hold. Thread-safe. */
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

/* These count an allocation, or one that has failed. The first returns false, and counts nothing,
 * if the address is there already or the host is out of memory. */
bool ledger_add(struct ledger *ledger, struct entry entry);
void ledger_count_failure(struct ledger *ledger);

/* Comes before a free, since after it another thread may get the address. It returns the entry, and
 * takes that out and counts the free unless `size` points to another size. */
struct entry ledger_take(struct ledger *ledger, uintptr_t address, const size_t *size);

/* Undoes that for a free that has failed. */
void ledger_put_back(struct ledger *ledger, struct entry entry);

/* Removes and returns the oldest entry. No other thread may be using the ledger. */
struct entry ledger_take_next(struct ledger *ledger);

/* Makes the entry's stream CUPOOL_NO_STREAM, unless it is this one. */
void ledger_note_stream(struct ledger *ledger, uintptr_t address, struct CUstream_st *stream);

struct stats ledger_stats(struct ledger *ledger);
