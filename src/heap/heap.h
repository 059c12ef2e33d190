/* The process's CUDA memory: which pool serves a call, within what limits, and when a freed block
 * is safe to reuse. This, retry.h and resource_pool.h are all that the layers above see of it.
 *
 * Every function takes the lock itself, needs driver_open() and heap_start() first, and gives the
 * result that the driver would give. */
#pragma once

#include "driver/arrays.h"
#include "options/options.h"
#include "os/units.h"
#include "stats/stats.h"

#include <cuda.h>

/* ---- The process (lifecycle.c) ---- */

void heap_start(const struct options *options);

/* It may be asked at any time. */
bool heap_has_started(void);

/* Precedes every allocation. At exit the scavenger then stops, and what is live stays counted as
 * live.
 */
void heap_watch_exit(void);

/* Ends the trace, and copies the counters as heap_stats() gives them. Returns false if a signal
 * handler has interrupted the heap. It takes no host memory, so such a handler may call it. */
bool heap_finish(struct stats *list, size_t capacity, size_t *count);

/* For when some calls won't reach the hooks. */
void heap_stop_pooling(void);

/* Between these two, nothing is idle. They are for a second try at a call that ran out of memory.
 */
void heap_flush_and_suspend_caching(void);
void heap_resume_caching(void);

/* Gives back all that is idle, and empty initial slabs of the program's own pools. */
void heap_trim(void);

/* ---- Allocation (allocate.c, free.c) ---- */

/* Whether heap_allocate() takes these arguments. The driver has to answer for any others. */
bool heap_serves(enum kind kind, unsigned flags, size_t size);

/* Sets `address` to 0 on failure. */
CUresult heap_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address);

/* KIND_DEVICE stands for managed memory too, as it does in the driver's free. */
CUresult heap_free(enum kind kind, uintptr_t address);

/* `stream` is never NULL. */
typedef CUresult async_free(CUdeviceptr address, CUstream stream);
CUresult heap_free_async(uintptr_t address, CUstream stream, async_free *real);

/* ---- CUDA arrays (arrays.c) ---- */

CUresult heap_create_array(union array_shape shape, uintptr_t *handle);
CUresult heap_destroy_array(bool is_mipmapped, uintptr_t handle);

/* ---- Figures (counters.c, failures.c) ---- */

/* The counters of each kind and device in use. The caller frees them. */
struct stats *heap_stats(size_t *count);

/* What is live of managed memory, in resources too. */
size_t heap_managed_bytes(void);

/* Counts an allocation call that went to the driver without the heap. Returns `result`. */
CUresult heap_count_bypass(enum kind kind, enum bypass reason, CUresult result);

/* Follows any of the program's allocation calls that has failed. */
void heap_note_failure(enum kind kind, size_t size, CUresult error);

/* The same for a call that names its device. NO_DEVICE stands for the current one. */
void heap_note_failure_on(int ordinal, enum kind kind, size_t size, CUresult error);

/* ---- Calls that the hooks pass straight to the driver (unpooled.c) ---- */

/* An allocation call with arguments that the heap doesn't serve. */
struct odd_call {
    enum kind kind;
    CUresult result;
    uint64_t time;     /* in the driver */
    uintptr_t address; /* of the new block, or 0 */
    size_t size;       /* 0 if it is unknown */
    bool is_mipmapped;
};

/* Returns the call's result. */
CUresult heap_count_odd_call(const struct odd_call *call);

/* Follows a cuMemHostRegister that has succeeded. */
void heap_count_registration(uintptr_t address, size_t size, uint64_t time);

/* Follows a call for a kind that is only counted, and includes heap_note_failure_on(). */
void heap_count_external_failure(enum kind kind, int device, size_t size, CUresult error,
                                 uint64_t time);

/* ---- What the program may ask about its memory (query.c) ---- */

/* A live block, as the program sees it. */
struct extent {
    uintptr_t base;
    size_t size;        /* as requested; 0 if the address is in no live block */
    size_t held;        /* as the driver knows it */
    uint64_t buffer_id; /* 0 where the driver's own is right */
    bool carved;
    size_t offset; /* in the driver's allocation */
};

/* What the program's call does with a block. */
enum intent {
    INTENT_READ,
    INTENT_IDENTIFY, /* it learns the buffer ID, which no later owner may have */
    INTENT_ALTER,    /* it leaves state on the block, which no later owner may see */
};

/* Returns the address to show the driver: a foreign one in place of memory that the program has
 * freed or never had. */
uintptr_t heap_look_up(uintptr_t address, enum intent intent, struct extent *extent);

/* Whether the address is in a slab that cupool has registered. */
bool heap_has_registered(uintptr_t address);

/* Whether a block starts there that a pool has taken from its upstream, which heap_look_up()
 * doesn't see. */
bool heap_has_carved_upstream(uintptr_t address);

/* Comes before the driver is asked what is free on the current device. */
void heap_prepare_memory_query(void);

/* Adds what is idle, here and in the neighbours, to the driver's answer. */
size_t heap_correct_free_memory(size_t drivers_answer);

/* ---- Contexts and captures (context_lifecycle.c) ---- */

void heap_context_created(void);

/* These bracket a call that retains the primary context, for itself or for a new green context. The
 * handle is NULL if the call failed. */
struct device *heap_begin_retain(int device);
void heap_end_retain(struct device *device, CUcontext handle, bool green);

void heap_peer_access_enabled(CUcontext owner);

/* Comes before the call that begins a capture, and capture_note_begun() after it. NULL if the host
 * is out of memory. */
struct capture *heap_begin_capture(CUstream stream);

/* These make the program's call, which has one argument, once cupool's own calls in that context
 * have finished. */
typedef CUresult teardown_call(uintptr_t argument);
CUresult heap_destroy_context(CUcontext handle, teardown_call *real);
CUresult heap_destroy_green(CUcontext handle, teardown_call *real);
CUresult heap_reset_primary(int device, teardown_call *real);
CUresult heap_release_primary(int device, teardown_call *real);

/* ---- The background thread (scavenger.c) ---- */

#define HEAP_TICK (100 * MILLISECOND)

/* An allocation starts it by itself. This is for memory that the heap doesn't hold. */
void heap_start_scavenger(void);

/* ---- Replay, on a fake driver (lifecycle.c, scavenger.c) ---- */

/* In place of heap_start(). Time is what the caller keeps in `now`, and there is no scavenger. */
void heap_start_replay(const struct options *options, const uint64_t *now);

/* Precedes the first pinned allocation. */
void heap_set_host_memory(size_t bytes);

/* What the scavenger would do at a tick, on an idle GPU. */
void heap_release_due(void);

/* What a fork does to the parent's heap. */
void heap_forked(void);

/* ---- Only with CUPOOL_DEBUG (verify.c) ---- */

/* Recomputes every count from the blocks, and ends the process with a message if one is wrong. It
 * is exported, for the tests' programs. */
void heap_verify(void);
