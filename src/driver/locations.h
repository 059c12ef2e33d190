/* Where the properties of a pool, or of cuMemCreate memory, put it. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

bool location_is_host(const CUmemLocation *location);

/* The device's ordinal, or -1 if the location names none. */
int location_device(const CUmemLocation *location);

/* Returns false if the handle stands for no memory, as that of a multicast object. */
bool driver_location_of(CUmemGenericAllocationHandle handle, CUmemLocation *location);
