/* Simulated cuMemCreate memory. A block lives until its last reference and its last mapping are
 * gone, and the next block then gets its handle. */
#include "sim/sim.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct description {
    pid_t creator;
    off_t offset; /* in the creator's file; no other of its blocks has it */
    size_t size;
    CUmemAllocationProp properties;
};

struct physical {
    struct description is;
    off_t offset; /* in this process's file */
    unsigned references, mappings;
};

struct view {
    struct view *next;
    struct physical *block;
    struct mapping mapping;
    struct allocation allocation;
};

enum { MAX_BLOCKS = 1 << 14 };
static struct physical blocks[MAX_BLOCKS];
static struct view *views;
static int file;
static off_t file_size;

static bool is_live(const struct physical *block)
{
    return block->references + block->mappings > 0;
}

static bool is_on_device(const CUmemAllocationProp *properties)
{
    return properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
}

/* NULL if the handle is no live block's. */
static struct physical *block_of(CUmemGenericAllocationHandle handle)
{
    struct physical *block = (struct physical *)handle;
    return handle - (uintptr_t)blocks < sizeof blocks && is_live(block) ? block : NULL;
}

static CUmemGenericAllocationHandle add_block(struct description description)
{
    struct physical *block = blocks;
    while (is_live(block))
        if (++block == blocks + MAX_BLOCKS)
            sim_die("too many handles are alive");
    *block = (struct physical){description, file_size, 1, 0};
    file = file_size > 0 ? file : memfd_create("vmm", MFD_CLOEXEC);
    file_size += (off_t)description.size;
    if (ftruncate(file, file_size) != 0)
        sim_die("can't grow its memory");
    return (uintptr_t)block;
}

static void free_if_unused(const struct physical *block)
{
    if (is_live(block))
        return;
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, block->offset,
              (off_t)block->is.size);
    if (block->is.creator == getpid() && is_on_device(&block->is.properties))
        card_give(block->is.properties.location.id, block->is.size);
}

static struct view *view_overlapping(uintptr_t address, size_t size)
{
    struct view *view;
    LL_FOREACH (views, view)
        if (address < view->mapping.address + view->mapping.size &&
            view->mapping.address < address + size)
            break;
    return view;
}

struct allocation *vmm_find(uintptr_t address)
{
    struct view *view = view_overlapping(address, 1);
    return view ? &view->allocation : NULL;
}

/* Whether whole mappings make up the range. */
static bool is_mapped(uintptr_t address, size_t size)
{
    uintptr_t end = address;
    for (const struct view *view;
         end < address + size && (view = view_overlapping(end, 1)) && view->mapping.address == end;)
        end += view->mapping.size;
    return size > 0 && end == address + size;
}

static void *reserve(uintptr_t address, size_t size, int flags)
{
    return mmap((void *)address, size, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER(NEED_INIT);
    REQUIRE(granularity && properties && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = CHUNK;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)hint;
    ENTER(NEED_INIT);
    REQUIRE(out && size > 0 && size % CHUNK == 0 && flags == 0);
    alignment = larger(alignment, CHUNK);
    char *room = reserve(0, size + alignment, 0);
    if (room == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *out = round_up((uintptr_t)room, alignment);
    size_t skipped = *out - (uintptr_t)room;
    if (skipped > 0)
        munmap(room, skipped);
    munmap(room + skipped + size, alignment - skipped);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    ENTER(NEED_INIT);
    REQUIRE(!view_overlapping(address, size) && munmap((void *)address, size) == 0);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    ENTER(NEED_INIT);
    REQUIRE(handle && properties && flags == 0 && size > 0 && size % CHUNK == 0);
    if (is_on_device(properties) && (unsigned)properties->location.id >= (unsigned)sim_device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    if (is_on_device(properties))
        TRY(card_take(properties->location.id, size));
    *handle = add_block((struct description){getpid(), file_size, size, *properties});
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(NEED_INIT);
    struct physical *block = block_of(handle);
    REQUIRE(block && block->references > 0);
    block->references--;
    free_if_unused(block);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER(NEED_INIT);
    struct physical *block = block_of(handle);
    REQUIRE(block && address > 0 && (address | size) % CHUNK == 0 && size > 0 &&
            size <= block->is.size && offset == 0 && flags == 0 &&
            !view_overlapping(address, size));
    REQUIRE(mmap((void *)address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, file, block->offset) !=
            MAP_FAILED);
    struct view *view = malloc(sizeof *view);
    *view =
        (struct view){.block = block,
                      .mapping = {.address = address,
                                  .size = size,
                                  .device = block->is.properties.location.id,
                                  .kind = KIND_VMM},
                      .allocation = {.mapping = &view->mapping, .address = address, .size = size}};
    LL_PREPEND(views, view);
    block->mappings++;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count)
{
    ENTER(NEED_INIT);
    REQUIRE(access && count > 0 && is_mapped(address, size));
    mprotect((void *)address, size, access->flags ? PROT_READ | PROT_WRITE : PROT_NONE);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    ENTER(NEED_INIT);
    REQUIRE(is_mapped(address, size));
    reserve(address, size, MAP_FIXED);
    for (struct view *view; (view = view_overlapping(address, size));) {
        view->block->mappings--;
        free_if_unused(view->block);
        LL_DELETE(views, view);
        free(view);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER(NEED_INIT);
    const struct view *view = view_overlapping((uintptr_t)address, 1);
    REQUIRE(handle && view);
    view->block->references++;
    *handle = (uintptr_t)view->block;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER(NEED_INIT);
    REQUIRE(properties && block_of(handle));
    *properties = block_of(handle)->is.properties;
    return CUDA_SUCCESS;
}

/* The descriptor only names the block, and doesn't keep it alive. */
CUresult cuMemExportToShareableHandle(void *out, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER(NEED_INIT);
    const struct physical *block = block_of(handle);
    REQUIRE(out && block && flags == 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
            block->is.properties.requestedHandleTypes & type);
    int descriptor = memfd_create("exported", MFD_CLOEXEC);
    REQUIRE(write(descriptor, &block->is, sizeof block->is) == sizeof block->is);
    *(int *)out = descriptor;
    return CUDA_SUCCESS;
}

/* A block that the process has already keeps its handle. Another's comes without its contents. */
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                        CUmemAllocationHandleType type)
{
    ENTER(NEED_INIT);
    struct description wanted;
    REQUIRE(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
            pread((int)(intptr_t)shared, &wanted, sizeof wanted, 0) == sizeof wanted);
    for (struct physical *block = blocks; block < blocks + MAX_BLOCKS; block++) {
        if (is_live(block) && block->is.creator == wanted.creator &&
            block->is.offset == wanted.offset) {
            block->references++;
            *handle = (uintptr_t)block;
            return CUDA_SUCCESS;
        }
    }
    REQUIRE(wanted.creator != getpid());
    *handle = add_block(wanted);
    return CUDA_SUCCESS;
}
