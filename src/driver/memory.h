/* The driver's own allocator. */
#pragma once

#include "os/units.h"
#include "stats/stats.h"

#include <cuda.h>
#include <stdbool.h>

/* Measured: the driver maps whole chunks. Smaller blocks share them, aligned to a grain; one of
 * more than half a chunk usually starts its own. */
#define DRIVER_GRAIN ((size_t)512)
#define DRIVER_CHUNK (2 * MIB)

/* An address in the page that is never mapped. Asked about this one, the driver gives the answer
 * that it would give for freed memory, whatever state the context or a capture is in. */
#define DRIVER_FOREIGN_ADDRESS ((uintptr_t)512)

size_t driver_alignment(size_t size);

/* The share of the card that a block takes among others of its size. */
size_t driver_footprint(size_t size);

/* These two act for the program: in its context and its capture mode. */
CUresult driver_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address);
CUresult driver_free(enum kind kind, uintptr_t address);

/* Has every effect of freeing pinned memory of `owner`, on a block made for the purpose. */
CUresult driver_free_decoy(CUcontext owner);

/* ---- Calls for cupool itself, which disturb no capture ---- */

/* Waits for the owner's work, and blocks other threads' launches meanwhile. */
void driver_release(CUcontext owner, enum kind kind, uintptr_t address);

/* Creates cupool's own stream in a context, unless `stream` has it already. It starts as NULL, and
 * dies with the context. */
CUresult driver_open_stream(CUcontext context, _Atomic(CUstream) *stream);

/* Frees device memory that no work uses, on cupool's own stream. Measured: this waits for no other
 * stream, and nor does driver_finish_releases(), after which the card has the memory again. */
CUresult driver_release_on_stream(CUcontext owner, CUstream stream, uintptr_t address);
void driver_finish_releases(CUcontext owner, CUstream stream);

/* The wait of driver_release(), with nothing to free. */
CUresult driver_wait_beside_capture(CUcontext context);

/* What the device has free, or SIZE_MAX if the driver won't say. */
size_t driver_free_memory(CUcontext context);

/* Sets every byte, and waits for that alone. `stream` is as for driver_open_stream(). */
CUresult driver_fill(CUcontext context, _Atomic(CUstream) *stream, uintptr_t address,
                     unsigned char byte, size_t size);

/* How far into the driver's allocation an address is, or 0. */
size_t driver_offset_of(uintptr_t address);

/* About the least that it takes the driver to map new memory. */
#define DRIVER_MAPPING_TIME (40 * MICROSECOND)
