/* Seeded random numbers that are the same on every machine. */
#pragma once

#include <stdlib.h>

struct random {
    unsigned short state[3];
};

static inline struct random random_from(unsigned seed)
{
    return (struct random){{0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)}};
}

static inline size_t random_below(struct random *random, size_t bound)
{
    return (size_t)(erand48(random->state) * (double)bound);
}

/* From 2 to the power of `least_bits` up to that of `most_bits`, each doubling as likely. */
static inline size_t random_size(struct random *random, unsigned least_bits, unsigned most_bits)
{
    size_t base = (size_t)1 << (least_bits + random_below(random, most_bits - least_bits));
    return base + random_below(random, base);
}
