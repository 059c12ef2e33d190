/* Hash tables of records that are found by an address. A table starts as NULL. */
#pragma once

#include "heap/state.h"

/* The first member of a record, so that the two convert. */
struct keyed {
    uintptr_t address;
    UT_hash_handle hh;
};

/* The record, or NULL. */
void *keyed_find(struct keyed *table, uintptr_t address);

/* A new record of `size` bytes, zeroed but for its key. NULL if the host is out of memory. */
void *keyed_add(struct keyed **table, uintptr_t address, size_t size);

/* Frees the record too. */
void keyed_drop(struct keyed **table, struct keyed *record);
