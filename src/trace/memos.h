/* Knows a stack again without unwinding it, which on one as deep as PyTorch's takes longer than an
 * allocation may.
 *
 * A memo has the words of memory in which a stack's return addresses and frame pointers lay. Two
 * chains of calls part at some frame, and write different addresses to the same word there; or a
 * frame of variable size hides that word, and has another frame pointer. So a later call at the
 * same depth that finds all those words unchanged has the same stack.
 *
 * `depth` is the frame address of the function that asks. The caller does the locking. */
#pragma once

#include "trace/stacks.h"

struct stack *memos_find(const uintptr_t *depth);

/* Follows a search that has failed. `addresses` are all that the unwinder has given, and must not
 * be on the stack themselves. */
void memos_learn(const uintptr_t *depth, const uintptr_t *addresses, unsigned count,
                 struct stack *stack);

void memos_forget(void);
