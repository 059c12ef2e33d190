/* A forked child can't use its parent's contexts, and another thread may have been halfway through
 * a change when it was copied. So the child starts afresh, and never reads the parent's data. */
#pragma once

/* Marks a variable that a child finds zeroed. The linker gathers them in one section, so a module
 * needs no fork handler of its own. */
#define RESET_IN_CHILD __attribute__((section("cupool_reset_in_child"), used))

/* Zeroes them all. Call it in the child. */
void fork_reset_variables(void);

/* How many forks lie between the first process and this one. */
unsigned fork_generation(void);
