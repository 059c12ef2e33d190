/* Hash functions. */
#pragma once

#include <stdint.h>

/* For a table whose keys may come from a trace file, give it a seed that differs from run to run,
 * so that no file can be made to collide. */
static inline uint64_t scramble(uint64_t number, uint64_t seed)
{
    for (int round = 0; round < 2; round++) {
        unsigned __int128 product = (unsigned __int128)(number ^ seed) * 0x9e3779b97f4a7c15;
        number = (uint64_t)(product >> 64) ^ (uint64_t)product;
    }
    return number;
}

/* Adds an item to the hash of a sequence. */
static inline uint64_t scramble_in(uint64_t hash, uint64_t item)
{
    return ((hash << 23 | hash >> 41) ^ item) * 0x9e3779b97f4a7c15;
}
