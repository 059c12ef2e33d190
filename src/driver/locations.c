#include "driver/locations.h"

#include "driver/entries.h"

/* These are newer than the oldest supported cuda.h. */
enum { TYPE_HOST = 2, TYPE_HOST_NUMA_CURRENT = 4, TYPE_DEVICE_LOCALITY_DOMAIN = 6 };

bool location_is_host(const CUmemLocation *location)
{
    int type = (int)location->type;
    return type >= TYPE_HOST && type <= TYPE_HOST_NUMA_CURRENT;
}

int location_device(const CUmemLocation *location)
{
    /* For a part of a device, the first byte of the id is the device. */
    if ((int)location->type == TYPE_DEVICE_LOCALITY_DOMAIN)
        return *(const unsigned char *)&location->id;
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE ? location->id : -1;
}

bool driver_location_of(CUmemGenericAllocationHandle handle, CUmemLocation *location)
{
    CUmemAllocationProp properties = {0};
    CUresult result = REAL(cuMemGetAllocationPropertiesFromHandle)(&properties, handle);
    *location = properties.location;
    return result == CUDA_SUCCESS;
}
