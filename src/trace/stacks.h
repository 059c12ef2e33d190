/* The calling thread's stack, as one record for each distinct chain of calls. The caller does the
 * locking. */
#pragma once

#define HASH_NONFATAL_OOM 1

#include "trace/modules.h"

#include <uthash.h>

struct stack_frame {
    uintptr_t address;            /* to return to */
    struct loaded_module *module; /* or NULL */
};

struct stack {
    UT_hash_handle hh;
    uint64_t number;   /* in the trace, or 0 */
    unsigned findings; /* a bit for each enum bug that has had its message */
    unsigned count;
    struct stack_frame frames[]; /* innermost first, without cupool's own */
};

/* Call it first, with no lock held: it has glibc load its unwinder. */
void stacks_start(void);

/* It lasts until the process ends. NULL if the host is out of memory. */
struct stack *stacks_current(void);
