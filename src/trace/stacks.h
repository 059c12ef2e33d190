/* The calling thread's stack, as one record for each distinct chain of calls. A record's frames
 * never change, and it lasts until the process ends. While a Python process is traced, a record
 * also has the thread's Python frames, and shares its native ones with the others that have the
 * same.
 *
 * Unwinding is slow, so it has a mutex of its own, and is never done under the one lock. */
#pragma once

#define HASH_NONFATAL_OOM 1

#include "trace/modules.h"
#include "trace/python_code.h"

#include <uthash.h>

struct stack_frame {
    uintptr_t address;                  /* to return to */
    const struct loaded_module *module; /* or NULL */
};

struct stack {
    UT_hash_handle hh;
    struct stack *same_hash;
    _Atomic uint64_t number;          /* in the trace, or 0 until it is defined there */
    const struct stack_frame *frames; /* innermost first, without cupool's own */
    unsigned count, python_count;
    const char *thread; /* the name of a Python process's thread that has no Python frames */
    const struct python_frame *python_frames[]; /* innermost first */
};

/* Has glibc load its unwinder, and looks for Python, which both take the loader's lock. `always` is
 * for CUPOOL_CHECK, which needs stacks even when no trace is being written. */
void stacks_start(bool always);

/* NULL if neither a trace nor the check needs it, or if the host is out of memory. */
const struct stack *stacks_current(void);

/* The same without blocking signals, which would more than double the cost of tracing a tensor. */
const struct stack *stacks_current_with_signals(void);

/* As the first, for the rare event that no call has taken a stack for ahead of the lock. */
const struct stack *stacks_current_unlocking(void);

/* For trace_stack() alone. */
static inline void stacks_set_number(const struct stack *stack, uint64_t number)
{
    ((struct stack *)stack)->number = number;
}
