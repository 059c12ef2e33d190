/* Finds which of many lists of slots the thread's stack matches, in a time that doesn't grow with
 * their number. A slot is a word of the stack and a value, and a list has its words in rising
 * order.
 *
 * It is a radix tree, so lists that begin alike share nodes. Where they part, the value of one word
 * picks the next node. They nearly always part at the same word, since the frames up to there are
 * the same; if not, each word is tried in turn. Every slot on the way is compared, so the tree's
 * shape can cost time, but can't make an answer wrong.
 *
 * The caller does the locking. */
#pragma once

#include "trace/slots.h"
#include "trace/stacks.h"

/* Each `depth` has lists of its own. No word from `end` on is read. NULL if no list matches. */
const struct stack *stack_tree_find(const uintptr_t *depth, const uintptr_t *end);

/* Does nothing if the host is out of memory. If the tree is full, it is cleared first. */
void stack_tree_add(const uintptr_t *depth, const struct slot *slots, unsigned count,
                    const struct stack *stack);

void stack_tree_clear(void);
