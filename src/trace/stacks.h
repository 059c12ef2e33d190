/* The calling thread's stack, as one record for each distinct chain of calls.
 *
 * Unwinding takes longer than an allocation may, on a stack as deep as PyTorch's. So each unwound
 * stack leaves a memo of where in memory its return addresses lay. Two chains of calls part at
 * some frame, and write different addresses to the same word there. So a later call at the same
 * depth that finds all those words unchanged has the same stack.
 *
 * The caller does the locking. */
#pragma once

#define HASH_NONFATAL_OOM 1

#include <stdint.h>
#include <uthash.h>

struct stack {
    UT_hash_handle hh;
    uint64_t number;   /* in the trace, or 0 */
    unsigned findings; /* a bit for each enum bug that has had its message */
    unsigned count;
    uintptr_t frames[]; /* return addresses, innermost first, without cupool's own */
};

/* Call it first, with no lock held: it has glibc load its unwinder. */
void stacks_start(void);

/* It lasts until the process ends. NULL if the host is out of memory. */
struct stack *stacks_current(void);
