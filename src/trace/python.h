/* The calling thread's Python frames, read straight from CPython's structures.
 *
 * It needs no GIL. While a thread is in a native call, nothing else changes its chain of frames,
 * and each frame keeps its code object alive. Nothing of Python's is written, and the only
 * functions of its that are called are three that work at any time and in any thread. */
#pragma once

#include "trace/format.h"
#include "trace/python_code.h"

/* Looks for an interpreter in the library at `path`, or with NULL among the global symbols, unless
 * one has been found. It takes the loader's lock, so the caller must hold no other. */
void python_find(const char *path);

/* Whether a module at this path would be the first interpreter, for python_find(). */
bool python_may_be_in(const char *path);

/* The version of an interpreter whose frames can't be read. Only one call ever gets it, and the
 * others get NULL. */
const char *python_take_unknown_version(void);

struct python_stack {
    const char *thread; /* its name, if it has no frames; equal names have equal addresses */
    unsigned count;
    const struct python_frame *frames[TRACE_FRAME_LIMIT]; /* innermost first */
};

/* NULL in a process with no known interpreter. Of a stack that is too deep it gives both ends. The
 * caller holds the mutex of stacks.c, and the result lasts until the next call. */
const struct python_stack *python_current(void);

/* A hash of all that decides those frames, which is quicker to get since it looks nothing up. It is
 * 0 if there are none, and before Python 3.12. Two different stacks of frames have the same one
 * with a chance of about one in 2^64. */
uint64_t python_fingerprint(void);
