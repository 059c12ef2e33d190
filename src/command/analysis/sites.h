/* A stack's site is its innermost frame that is the program's own.
 *
 * With Python frames, that is a line outside installed packages, in Python or in native code. One
 * such line is one site, whatever it called. A Python process's thread with neither kind of line
 * has its name in its site. */
#pragma once

#include "command/analysis/stack.h"

/* Equal sites have equal addresses. */
struct site {
    const char *function; /* NULL without a symbol */
    const char *location;
    const char *via;     /* the library function that it called, or NULL */
    bool is_via_library; /* and not straight to the runtime */
};

/* Without the interpreter's frames, if there are Python ones. The caller frees the items. */
struct frames sites_frames(struct symbols *symbols, const struct stack *stack);

/* A stack that has a site keeps it, even if it has no frames. */
const struct site *sites_find(struct symbols *symbols, struct stack *stack);
