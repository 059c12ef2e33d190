/* When cupool starts, and how it follows the process through fork and exit. Until the first CUDA
 * call it has done nothing but read the clock. */
#pragma once

/* Reads the options and starts the heap, once. */
void lifetime_start(void);

/* The driver works in this process, so there will be reports, and ranges for a profiler. */
void lifetime_reached_cuda(void);
