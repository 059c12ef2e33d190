/* Memory that cupool only counts. test_external.py checks the counts of these scenarios. */
#include "parity/scenario.h"
#include "support/handles.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_taken(size_t free_before, size_t size)
{
    return free_memory() < free_before - size / 2;
}

SCENARIO(a_handles_memory_lasts_while_it_is_mapped_or_retained)
{
    use_device(0);
    size_t size = 256 * MIB;
    CUdeviceptr base = reserve_addresses(2 * size);
    size_t before = free_memory();
    for (CUdeviceptr address = base; address < base + 2 * size; address += size) {
        CUmemGenericAllocationHandle handle = create_handle(size, on_device(0));
        map_handle(address, size, handle);
        SHOW(cuMemRelease(handle));
    }
    paint(base, 7, MIB);
    SHOW(holds(KIND_DEVICE, base, 7, MIB));

    CUmemGenericAllocationHandle retained;
    SHOW(cuMemRetainAllocationHandle(&retained, (void *)(base + MIB)));
    SHOW(cuMemUnmap(base, 2 * size));
    SHOW(is_taken(before, size));
    map_handle(base + size, size, retained);
    SHOW(holds(KIND_DEVICE, base + size, 7, MIB));
    SHOW(cuMemUnmap(base + size, size));
    SHOW(cuMemRelease(retained));
    SHOW(is_taken(before, size));
    SHOW(cuMemCreate(&retained, 1024 * GIB, (CUmemAllocationProp[]){on_device(0)}, 0));
}

static void import_and_map(int descriptor)
{
    CUmemGenericAllocationHandle handle;
    SHOW(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor,
                                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    CUdeviceptr address = reserve_addresses(8 * MIB);
    map_handle(address, 8 * MIB, handle);
    SHOW(cuMemRelease(handle));
    SHOW(cuMemUnmap(address, 8 * MIB));
}

SCENARIO(neighbour_imports_a_handle)
{
    use_device(0);
    import_and_map((int)strtol(scenario_argument, NULL, 10));
}

SCENARIO(a_handle_can_be_imported_here_and_elsewhere)
{
    use_device(0);
    CUmemAllocationProp properties = on_device(0);
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int descriptor;
    SHOW(cuMemExportToShareableHandle(&descriptor, create_handle(8 * MIB, properties),
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    import_and_map(descriptor);
    char number[16];
    snprintf(number, sizeof number, "%d", descriptor);
    MUST(fcntl(descriptor, F_SETFD, 0));
    SHOW(scenario_wait(scenario_spawn("neighbour_imports_a_handle", number, true)));
}

SCENARIO(a_reset_ends_a_registration_and_leaves_a_handle)
{
    use_device(0);
    char *pages = mmap(NULL, 4 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(cuMemHostRegister(pages, MIB, 0));
    SHOW(cuMemHostRegister(pages, MIB, 0));
    SHOW(cuMemHostUnregister(pages));
    SHOW(cuMemHostRegister(pages, 2 * MIB, CU_MEMHOSTREGISTER_PORTABLE));
    CUmemGenericAllocationHandle handle = create_handle(2 * MIB, on_device(0));

    MUST(cuDevicePrimaryCtxReset(0));
    use_device(0);
    SHOW(cuMemHostRegister(pages, 4 * MIB, 0));
    map_handle(reserve_addresses(2 * MIB), 2 * MIB, handle);
}

static size_t graph_memory(void)
{
    cuuint64_t bytes;
    MUST(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
}

static void show_end_of_capture(CUstream stream)
{
    CUgraph graph;
    SHOW(cuStreamEndCapture(stream, &graph));
    MUST(graph && cuGraphDestroy(graph));
}

SCENARIO(counting_graph_memory_disturbs_no_capture)
{
    use_device(0);
    CUstream stream = new_stream();
    CUstream other = new_stream();
    CUgraphExec graph = capture_pair(64 * MIB, stream);
    SHOW(graph_memory());
    SHOW(cuGraphLaunch(graph, stream) || cuStreamSynchronize(stream));
    SHOW(graph_memory());

    MUST(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SHOW(cuGraphLaunch(graph, stream));
    show_end_of_capture(other);

    MUST(cuStreamSynchronize(stream) || cuGraphExecDestroy(graph));
    SHOW(cuDeviceGraphMemTrim(0));
    SHOW(graph_memory());
}

SCENARIO(reading_a_created_pool_disturbs_no_capture)
{
    use_device(0);
    CUstream stream = new_stream();
    CUmemoryPool pool = create_device_pool(0);
    CUdeviceptr block;
    SHOW(cuMemAllocFromPoolAsync(&block, 64 * MIB, pool, stream));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    sleep_for(250 * MILLISECOND);
    show_end_of_capture(stream);
    SHOW(cuMemFreeAsync(block, stream) || cuStreamSynchronize(stream));
    SHOW(cuMemPoolDestroy(pool));
}

SCENARIO(arrays_that_are_not_pooled_come_and_go)
{
    use_device(0);
    CUDA_ARRAY3D_DESCRIPTOR compressed = {4096, 4096, 0, CU_AD_FORMAT_BC1_UNORM, 4, 0};
    CUDA_ARRAY3D_DESCRIPTOR normalized = {1024, 1024, 0, CU_AD_FORMAT_UNORM_INT8X4, 4, 0};
    CUDA_ARRAY3D_DESCRIPTOR sparse = {1024, 1024, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE};
    CUarray array;
    CUmipmappedArray mipmapped;
    SHOW(cuArray3DCreate(&array, &compressed) || cuArrayDestroy(array));
    SHOW(cuArray3DCreate(&array, &sparse) || cuArrayDestroy(array));
    SHOW(cuMipmappedArrayCreate(&mipmapped, &normalized, 2) || cuMipmappedArrayDestroy(mipmapped));
    SHOW(cuArray3DCreate(&array, &normalized));
    SHOW(cuDevicePrimaryCtxReset(0));
}
