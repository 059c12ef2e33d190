/* A stack's site is its innermost frame that is the program's own. */
#pragma once

#include "command/analysis/stack.h"

/* Equal sites have equal addresses. */
struct site {
    const char *function; /* NULL without a symbol */
    const char *location;
    const char *via;     /* the library function that it called, or NULL */
    bool is_via_library; /* and not straight to the runtime */
};

struct frames {
    struct frame *items; /* innermost first */
    size_t count;
    size_t site; /* the index of that frame */
};

/* The caller frees the items. */
struct frames sites_frames(struct symbols *symbols, const struct stack *stack);

const struct site *sites_find(struct symbols *symbols, struct stack *stack);
