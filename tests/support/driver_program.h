/* For test programs written to the driver API, which run on either driver. */
#pragma once

#include "os/units.h"
#include "stats/stats.h"
#include "support/cuda_versions.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Ends the program unless a call that only prepares the ground succeeds. */
#define MUST(call) must((int)(call), #call, __FILE__, __LINE__)
void must(int result, const char *call, const char *file, int line);

#define FOR_EACH_KIND(kind) for (enum kind kind = KIND_DEVICE; (kind) <= KIND_MANAGED; (kind)++)

/* Makes the device's primary context current. */
CUcontext use_device(int device);

CUresult try_allocate(enum kind kind, size_t size, CUdeviceptr *address);
CUresult try_free(enum kind kind, CUdeviceptr address);
CUdeviceptr allocate(enum kind kind, size_t size);

/* Allocates and frees, so that under cupool the next such allocation is a hit. With
 * TEST_WARM_PAIRS, it does so that many times, which gets the block into the thread cache. */
void warm(enum kind kind, size_t size);

/* The same, and then allocates. */
CUdeviceptr allocate_reused(enum kind kind, size_t size);

CUstream new_stream(void);

/* Fills a block from the GPU, and waits for that. */
void paint(CUdeviceptr address, unsigned char byte, size_t size);

/* Whether every byte of a block is `byte`. */
bool holds(enum kind kind, CUdeviceptr address, unsigned char byte, size_t size);

/* Keeps the stream busy for a twentieth of a second. */
void delay(CUstream stream);

size_t free_memory(void);
size_t total_memory(void);
