/* The call tree of the page's flame graph. It has the frames that a reader wants to see, so many
 * stacks may end in one box. */
#pragma once

#include "command/analysis/stack.h"

struct box {
    struct label {
        const struct box *parent; /* NULL for an outermost frame */
        const char *name, *location, *role;
    } label;
    size_t number; /* from 1 */
};

/* The stack's innermost box. Unless `may_add`, it is NULL if `boxes` lacks any of the stack's. In
 * `boxes`, a parent comes before its children. */
const struct box *flame_box(struct dictionary *boxes, struct symbols *symbols, struct stack *stack,
                            bool may_add);
