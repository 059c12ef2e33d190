/* The process's CUDA memory: which pool serves a call, within what limits, and when a freed block
 * is safe to reuse. This and private.h are all that the layers above see of it.
 *
 * Every function is thread-safe, needs driver_open() and heap_start() first, and gives the result
 * that the driver would give. None holds a lock while the driver waits. */
#pragma once

#include "options/options.h"
#include "stats/stats.h"

#include <cuda.h>

/* ---- The process (heap.c) ---- */

void heap_start(const struct options *options);

/* It may be asked at any time. */
bool heap_has_started(void);

/* Precedes every allocation. At exit the janitor then stops, and what is live stays counted as
 * live. */
void heap_watch_exit(void);

/* Some calls won't reach the hooks, so nothing more may be pooled. */
void heap_stand_aside(void);

/* The counters of each kind and device in use. The caller frees them. */
struct stats *heap_stats(size_t *count);

/* What is live of managed memory, in private pools too. */
size_t heap_managed_bytes(void);

/* ---- CUPOOL_TRACE and CUPOOL_CHECK (journal.c, findings.c) ---- */

struct process;
void heap_begin_trace(const struct process *process);
void heap_end_trace(void);

uint64_t heap_finding_count(void);

/* ---- Replay, on a stand-in for the driver (heap.c, janitor.c) ---- */

/* In place of heap_start(). Time is what the caller keeps in `now`, and there is no janitor. */
void heap_start_replay(const struct options *options, const uint64_t *now);

/* Precedes the first pinned allocation. */
void heap_set_host_memory(size_t bytes);

/* What the janitor would do while the GPU is idle. */
void heap_release_due(void);

/* What a fork does to the parent's heap. */
void heap_forked(void);

/* ---- Allocation (allocate.c, free.c, failures.c) ---- */

/* Whether heap_allocate takes these arguments. The driver has to answer for any others. */
bool heap_serves(enum kind kind, unsigned flags, size_t size);

/* Sets `address` to 0 on failure. */
CUresult heap_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address);

/* Counts an allocation call that went to the driver without the heap. Returns `result`. */
CUresult heap_count_bypass(enum kind kind, enum bypass reason, CUresult result);

/* Follows any of the program's allocation calls that has failed. */
void heap_note_failure(enum kind kind, size_t size, CUresult error);

/* KIND_DEVICE stands for managed memory too, as it does in the driver's free. */
CUresult heap_free(enum kind kind, uintptr_t address);

/* `stream` is never NULL. */
typedef CUresult async_free(CUdeviceptr address, CUstream stream);
CUresult heap_free_async(uintptr_t address, CUstream stream, async_free *real);

/* ---- Stream-ordered allocation (async_blocks.c, async_pool.c) ---- */

/* Counts a block that the driver has handed out. `from` is NULL if no pool was named; `stream`
 * never is. */
void heap_count_async(uintptr_t address, size_t size, CUmemoryPool from, CUstream stream);

/* These make the program's call. */
typedef CUresult pool_attribute_call(CUmemoryPool pool, CUmemPool_attribute attribute, void *value);
CUresult heap_set_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value,
                                 pool_attribute_call *real);
CUresult heap_get_pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value,
                                 pool_attribute_call *real);

/* ---- What the program may ask about its memory (identity.c) ---- */

/* A live block, as the program sees it. */
struct extent {
    uintptr_t base;
    size_t size;        /* as requested; 0 if the address is in no live block */
    size_t held;        /* as the driver knows it */
    uint64_t buffer_id; /* 0 where the driver's own is right */
    bool carved;
    size_t offset; /* in the driver's allocation */
};

enum intent {
    INTENT_READ,
    INTENT_IDENTIFY, /* the block is learned by its buffer ID, which must never recur */
    INTENT_ALTER,    /* the call leaves state on the block, which no later owner may see */
};

/* Returns the address to show the driver: a foreign one in place of memory that the program has
 * freed or never had. */
uintptr_t heap_look_up(uintptr_t address, enum intent intent, struct extent *extent);

/* Whether the address is in a slab that cupool has registered. */
bool heap_has_registered(uintptr_t address);

/* Whether a block starts there that a pool has taken from its upstream, which heap_look_up()
 * doesn't see. */
bool heap_has_carved_upstream(uintptr_t address);

/* Corrects what the driver says is free on the current device. Call the first before asking. */
void heap_settle(void);
size_t heap_free_memory(size_t drivers_answer);

/* ---- Memory pressure (reclaim.c, launches.c) ---- */

/* Between these two, nothing is idle. For a second try at a call that ran out of memory. */
void heap_squeeze(void);
void heap_unsqueeze(void);

/* Gives back all that is idle, and empty initial slabs of the program's own pools. */
void heap_trim(void);

/* Brackets a call that gives the GPU work. */
void heap_launch_begin(void);
void heap_launch_end(void);

/* ---- Contexts (contexts.c, teardown.c) ---- */

void heap_context_created(void);

/* Brackets a call that retains the primary context, for itself or for a new green context. The
 * handle is NULL if the call failed. */
struct device *heap_retaining(int device);
void heap_retained(struct device *device, CUcontext handle, bool green);

void heap_peer_access_enabled(CUcontext owner);

/* These make the program's call, which has one argument, once cupool's own calls in that context
 * have finished. */
typedef CUresult teardown_call(uintptr_t argument);
CUresult heap_destroy_context(CUcontext handle, teardown_call *real);
CUresult heap_destroy_green(CUcontext handle, teardown_call *real);
CUresult heap_reset_primary(int device, teardown_call *real);
CUresult heap_release_primary(int device, teardown_call *real);

/* ---- Stream capture (captures.c) ---- */

/* Brackets the call that begins a capture. NULL means that the host is out of memory. */
struct capture *heap_capture_beginning(CUstream stream);
void heap_capture_begun(struct capture *capture, CUresult result);

/* Follows a call that ends the stream's capture if it succeeds, and may do so if it fails. */
void heap_capture_ended(CUstream stream, CUresult result);
