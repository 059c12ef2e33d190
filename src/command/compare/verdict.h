/* Decides what the evidence shows, and whether more runs are needed. It reads no file and no clock,
 * so it can be tested on made-up times. docs/reference/compare.md states these rules for users. */
#pragma once

#include "command/compare/evidence.h"
#include "os/units.h"

/* Unless the user sets the number of runs. A round is one run of each side. */
enum { MOST_ROUNDS = 10 };
#define TIME_LIMIT (300 * SECOND)

enum finding {
    FOUND_FASTER,
    FOUND_SLOWER,

    /* There is no gain, and this is why. */
    FOUND_NO_ALLOCATIONS,
    FOUND_OWN_POOL,
    FOUND_COSTLY_CALLS, /* allocation calls take time, and cupool doesn't save it */
    FOUND_NOTHING_POOLABLE,
    FOUND_CHEAP_CALLS,

    /* The times give no answer. */
    FOUND_NOISE,
    FOUND_UNEXPLAINED, /* they show a gain that the counters don't */

    /* The times don't matter. */
    FOUND_OUTPUT_DIFFERS,
    FOUND_ENDING_DIFFERS,
    FOUND_BARE_OUTPUT_VARIES,
    FOUND_BARE_ENDING_VARIES,
    FOUND_FAILURE,
    FOUND_NO_CUDA,
    FINDING_COUNT
};

struct verdict {
    enum finding finding;
    enum side side;         /* the one that it is about, and with FOUND_FASTER the one to use */
    struct speedup speedup; /* of that side over the bare one */
    bool is_settled;        /* more runs are unlikely to change it */
};

/* It takes at least one whole round. */
struct verdict verdict_of(const struct evidence *evidence);

/* By the verdict so far, MOST_ROUNDS and TIME_LIMIT. */
bool verdict_wants_another_round(const struct evidence *evidence);

/* Whether a run has ended in a way that makes further ones useless. */
bool verdict_has_failure(const struct evidence *evidence);

/* Whether allocation calls take enough of these runs' time to be worth naming. */
bool verdict_has_costly_calls(const struct runs *runs);
