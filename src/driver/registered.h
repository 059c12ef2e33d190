/* A second upstream for pinned memory: huge pages that cupool maps, and the driver only registers.
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether such memory would look the same to the current device as the driver's with these flags.
 */
bool driver_can_register(unsigned flags);

/* Acts for the program, as driver_allocate() does. */
CUresult driver_register(unsigned flags, size_t size, uintptr_t *address);

/* Acts for cupool, as driver_release() does, and waits as that does. */
void driver_unregister(CUcontext owner, uintptr_t address, size_t size);
