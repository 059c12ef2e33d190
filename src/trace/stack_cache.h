/* Recognizes a stack that it has seen before, without unwinding it. On one as deep as PyTorch's,
 * unwinding takes many times as long as the allocation (docs/internals.md has the figures).
 *
 * An entry lists the words of the thread's stack that held its return addresses and frame pointers,
 * and their values. Two different chains of calls differ in one of those words: where they part,
 * they store different return addresses in the same word, or else a frame of variable size gives
 * them different frame pointers. So a later call at the same depth that finds all the words
 * unchanged has the same stack. trace/slots.h finds those words, and trace/stack_tree.h holds the
 * entries.
 *
 * `depth` is the frame address of the function that asks. The caller holds the mutex of stacks.c.
 */
#pragma once

#include "trace/stacks.h"

/* NULL if no entry matches. */
const struct stack *stack_cache_find(const uintptr_t *depth);

/* Follows a search that has failed. `count` is of all the frames that the unwinder has given. */
void stack_cache_add(const uintptr_t *depth, unsigned count, const struct stack *stack);

void stack_cache_clear(void);
