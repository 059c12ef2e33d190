/* Ranges in the NVTX domain "cupool", for a profiler such as Nsight Systems. With no such tool in
 * the process, each call is one test of a flag.
 *
 * A tool may call into CUDA, and so into the hooks, from any of these. So none may be called with a
 * lock of cupool's held, or inside a pthread_once that a hook waits for. All leave errno alone. */
#pragma once

#include <stdbool.h>

/* Attaches the tool that the environment names, if any. Only the first call does so, and no other
 * waits for it. It leaves no dlerror behind, but with a tool it clears an earlier one, as every use
 * of the loader does; so it belongs next to the driver's start, and not in some later allocation.
 */
void nvtx_start(void);

bool nvtx_is_on(void);

/* They nest, on each thread. */
void nvtx_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));
void nvtx_end(void);
