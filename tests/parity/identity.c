/* What a program can learn about a block, and what the block's next owner must not. */
#include "parity/scenario.h"

static void describe(const char *what, CUdeviceptr base, size_t offset)
{
    CUdeviceptr address = base + offset;
    CUdeviceptr start = base;
    size_t size = 0;
    CUresult range = cuMemGetAddressRange(&start, &size, address);
    printf("%s: range %d, right base %d, size %zu", what, range, start == base, size);

    size = 0;
    CUresult single = cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address);
    printf("; attribute %d, size %zu", single, size);

    unsigned type = 9;
    CUdeviceptr host = 9;
    start = size = 0;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    MUST(cuPointerGetAttributes(4, attributes, (void *[]){&type, &host, &start, &size}, address));
    printf("; type %u, host pointer %d, right base %d, size %zu", type, host == address,
           start == base, size);

    CUresult mapped = cuMemHostGetDevicePointer(&start, (void *)address, 0);
    printf("; mapped %d, same address %d\n", mapped, start == address);
}

SCENARIO(a_block_is_what_was_asked_for)
{
    use_device(0);
    const size_t sizes[] = {1, 1000, 300 * KIB + 1, MIB, MIB + 1, 17 * MIB + 5};
    FOR_EACH_KIND (kind) {
        allocate(kind, 700);
        for (size_t i = 0; i < LENGTH(sizes); i++) {
            size_t size = sizes[i];
            warm(kind, size + size / 2);
            CUdeviceptr block = allocate(kind, size);
            printf("%s, %zu bytes: aligned %d\n", kind_name(kind), size,
                   block % (size >= 2 * MIB ? 2 * MIB : 512) == 0);
            describe("start", block, 0);
            describe("last byte", block, size - 1);
            if (size % 512 != 0)
                describe("past the end", block, size);
            MUST(try_free(kind, block));
            describe("freed", block, 0);
        }
    }
}

SCENARIO(a_buffer_id_is_never_seen_twice)
{
    use_device(0);
    unsigned long long ids[24];
    size_t repeats = 0;
    for (size_t i = 0; i < LENGTH(ids); i++) {
        enum kind kind = (enum kind)(i % 3);
        CUdeviceptr block = allocate_reused(kind, 4096);
        unsigned long long again;
        MUST(cuPointerGetAttribute(&ids[i], CU_POINTER_ATTRIBUTE_BUFFER_ID, block));
        MUST(cuPointerGetAttribute(&again, CU_POINTER_ATTRIBUTE_BUFFER_ID, block + 100));
        MUST(again != ids[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            repeats += ids[earlier] == ids[i];
        MUST(try_free(kind, block));
    }
    SHOW(repeats);
}

SCENARIO(attach_takes_the_requested_length)
{
    use_device(0);
    CUstream stream = new_stream();
    const size_t lengths[] = {0, 9000, 8999, 9216};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        CUdeviceptr block = allocate_reused(KIND_MANAGED, 9000);
        SHOW(cuStreamAttachMemAsync(stream, block, lengths[i], CU_MEM_ATTACH_SINGLE));
        MUST(cuMemFree(block));
    }
}

SCENARIO(pinned_flags_are_the_ones_asked_for)
{
    use_device(0);
    for (unsigned turn = 0; turn < 16; turn++) {
        void *pointer;
        unsigned flags;
        MUST(cuMemHostAlloc(&pointer, 4096, turn % 8));
        MUST(cuMemHostGetFlags(&flags, pointer));
        MUST(cuMemFreeHost(pointer));
        printf("asked %u, got %u, after free %d\n", turn % 8, flags,
               cuMemHostGetFlags(&(unsigned){0}, pointer));
    }
}

static int next_owner_sees(CUmem_range_attribute attribute, CUdeviceptr previous)
{
    int value;
    MUST(cuMemFree(previous));
    CUdeviceptr block = allocate(KIND_MANAGED, 4 * MIB);
    MUST(cuMemRangeGetAttribute(&value, sizeof value, attribute, block, 4 * MIB));
    MUST(cuMemFree(block));
    return value;
}

SCENARIO(the_next_owner_sees_no_advice)
{
    use_device(0);
    CUdeviceptr block = allocate_reused(KIND_MANAGED, 4 * MIB);
    MUST(advise(block, 4 * MIB, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
    SHOW(next_owner_sees(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, block));

    block = allocate_reused(KIND_MANAGED, 4 * MIB);
    MUST(prefetch(block, 4 * MIB, 0, NULL));
    SHOW(next_owner_sees(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, block));
}

SCENARIO(the_next_owner_sees_no_pointer_attribute)
{
    use_device(0);
    FOR_EACH_KIND (kind) {
        allocate(kind, 4096);
        CUdeviceptr block = allocate_reused(kind, 4096);
        MUST(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
        MUST(try_free(kind, block));
        unsigned synchronous = 0;
        MUST(cuPointerGetAttribute(&synchronous, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                   allocate(kind, 4096)));
        SHOW(synchronous);
    }
}

/* Run with CUPOOL_FILL=zero. */
SCENARIO(large_blocks_start_as_zeros)
{
    use_device(0);
    FOR_EACH_KIND (kind) {
        for (int round = 0; round < 2; round++) {
            CUdeviceptr block = allocate(kind, 5 * MIB);
            SHOW(holds(kind, block, 0, 5 * MIB));
            paint(block, 0xab, 5 * MIB);
            MUST(try_free(kind, block));
        }
    }
}
