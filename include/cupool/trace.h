/* What a program adds to its trace: the blocks of a pool of its own, and marks.
 *
 * The functions record only under the preload with CUPOOL_TRACE, once CUDA has started, and
 * otherwise do nothing. They are thread-safe, can't fail, keep errno and make no CUDA call. Names
 * are copied, and a call whose name is NULL is ignored. */
#ifndef CUPOOL_TRACE_H
#define CUPOOL_TRACE_H

#include "status.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The pool with this name has handed out a block, which gets the caller's stack. `device` is CUDA's
 * index, or -1 for host memory. A NULL pointer is ignored. */
CUPOOL_API void cupool_trace_allocation(const char *pool, int device, const void *pointer,
                                        size_t size);

/* The block has come back. Call it with the same arguments, before another thread can get the
 * block. */
CUPOOL_API void cupool_trace_free(const char *pool, int device, const void *pointer, size_t size);

/* The pool has run out of memory for a request. */
CUPOOL_API void cupool_trace_failure(const char *pool, int device, size_t size);

/* The program has reached a point, such as the end of a step. The marks of each name are numbered
 * from 1, and one that comes before CUDA has started counts, though it isn't recorded. Use a
 * few constant names, since each new one is kept. */
CUPOOL_API void cupool_trace_mark(const char *name);

#ifdef __cplusplus
}
#endif

#endif
