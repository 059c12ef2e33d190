/* The simulated cards' memory: one sparse file, mapped in chunks at the lowest free address. */
#include "sim/sim.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_SPACE (64 * GIB)

struct exported {
    int pid, file;
    size_t offset, size;
    unsigned long long id;
};

int sim_device_count;
size_t sim_device_memory;
struct sim_usage sim_counts;

/* Child processes share it. */
static struct {
    _Atomic size_t used[MAX_DEVICES];
    CUuuid uuid;
} *shared;
static size_t used_here[MAX_DEVICES];
static size_t managed_on_card[MAX_DEVICES]; /* shows as used, and yields to anything else */
static pid_t owner;

static int space_file;
static uintptr_t space;
static size_t space_size;
static off_t file_start; /* the offset of `space` in the file */
static struct mapping *mapping_of_chunk[MOST_SPACE / CHUNK];
static struct mapping *mappings;

static size_t setting(const char *name, size_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoul(text, NULL, 10) : otherwise;
}

static void *map_file(int file, size_t size)
{
    void *memory = ftruncate(file, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED)
        sim_die("can't map its memory");
    return memory;
}

void card_open(void)
{
    sim_device_count = (int)smaller(setting("SIM_DEVICES", 1), MAX_DEVICES);
    sim_device_memory = setting("SIM_MEMORY_MIB", 8192) * MIB;
    owner = getpid();

    if (!getenv("SIM_CARD")) {
        char number[16];
        snprintf(number, sizeof number, "%d", memfd_create("card", 0));
        setenv("SIM_CARD", number, 1);
    }
    shared = map_file((int)setting("SIM_CARD", 0), sizeof *shared);
    if (memcmp(&shared->uuid, &(CUuuid){0}, sizeof shared->uuid) == 0 &&
        getentropy(&shared->uuid, sizeof shared->uuid) != 0)
        sim_die("can't name its card");

    space_size = smaller(4 * sim_device_memory * (size_t)sim_device_count, MOST_SPACE);
    space_file = memfd_create("space", MFD_CLOEXEC);
    uintptr_t mapped = (uintptr_t)map_file(space_file, space_size + CHUNK);
    space = round_up(mapped, CHUNK);
    file_start = (off_t)(space - mapped);
}

__attribute__((destructor)) static void card_close(void)
{
    for (int device = 0; owner == getpid() && device < sim_device_count; device++)
        shared->used[device] -= used_here[device];
}

CUuuid card_uuid(int device)
{
    CUuuid uuid = shared->uuid;
    uuid.bytes[0] = (char)device;
    return uuid;
}

CUresult card_take(int device, size_t size)
{
    size_t used = shared->used[device];
    do {
        if (size > sim_device_memory - used)
            return CUDA_ERROR_OUT_OF_MEMORY;
    } while (!atomic_compare_exchange_weak(&shared->used[device], &used, used + size));
    used_here[device] += size;
    return CUDA_SUCCESS;
}

void card_give(int device, size_t size)
{
    shared->used[device] -= size;
    used_here[device] -= size;
}

size_t card_free(int device)
{
    return excess(sim_device_memory - shared->used[device], managed_on_card[device]);
}

void card_touch(struct mapping *mapping)
{
    if (mapping->kind == KIND_MANAGED && !mapping->on_card)
        managed_on_card[mapping->device] += mapping->size;
    mapping->on_card = true;
}

static bool takes_card(enum kind kind)
{
    return kind == KIND_DEVICE || kind == KIND_ASYNC;
}

static void point_chunks(const struct mapping *mapping, struct mapping *to)
{
    for (size_t offset = 0; offset < mapping->size; offset += CHUNK)
        mapping_of_chunk[(mapping->address + offset - space) / CHUNK] = to;
}

static struct mapping *map(struct mapping like)
{
    size_t end = 0;
    size_t run = 0;
    while (end < space_size / CHUNK && run < like.size / CHUNK)
        run = mapping_of_chunk[end++] ? 0 : run + 1;
    if (run < like.size / CHUNK ||
        (takes_card(like.kind) && card_take(like.device, like.size) != CUDA_SUCCESS))
        return NULL;

    struct mapping *mapping = malloc(sizeof *mapping);
    *mapping = like;
    mapping->address = space + (end - run) * CHUNK;
    point_chunks(mapping, mapping);
    DL_APPEND(mappings, mapping);
    return mapping;
}

static void unmap(struct mapping *mapping)
{
    fallocate(space_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              file_start + (off_t)(mapping->address - space), (off_t)mapping->size);
    if (takes_card(mapping->kind))
        card_give(mapping->device, mapping->size);
    if (mapping->kind == KIND_MANAGED && mapping->on_card)
        managed_on_card[mapping->device] -= mapping->size;
    point_chunks(mapping, NULL);
    DL_DELETE(mappings, mapping);
    free(mapping);
}

static size_t *bytes_of(enum kind kind)
{
    return kind == KIND_PINNED    ? &sim_counts.pinned_bytes
           : kind == KIND_MANAGED ? &sim_counts.managed_bytes
                                  : &sim_counts.device_bytes;
}

/* First fit. Returns the address, or 0. */
static uintptr_t place(struct mapping *mapping, size_t size)
{
    static unsigned long long last_id;
    uintptr_t address = mapping->address;
    struct allocation **link = &mapping->allocations;
    for (; *link && (*link)->address - address < size; link = &(*link)->next)
        address = round_up((*link)->address + (*link)->size, 512);
    if (address + size > mapping->address + mapping->size)
        return 0;

    struct allocation *allocation = malloc(sizeof *allocation);
    *allocation = (struct allocation){*link, mapping, address,           size, ++last_id,
                                      0,     0,       CU_DEVICE_INVALID, NULL};
    *link = allocation;
    mapping->used += size;
    sim_counts.allocations++;
    *bytes_of(mapping->kind) += size;
    return address;
}

CUresult card_allocate(enum kind kind, unsigned flags, size_t size, uintptr_t *address)
{
    if (size > space_size)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct mapping like = {.size = round_up(size, CHUNK),
                           .context = kind == KIND_ASYNC ? NULL : sim_current(),
                           .device = sim_current()->device,
                           .kind = kind,
                           .flags = flags};
    struct mapping *mapping;
    DL_FOREACH (mappings, mapping) {
        bool may_share = size <= MIB && mapping->size == CHUNK && mapping->used + size <= CHUNK &&
                         mapping->context == like.context && mapping->device == like.device &&
                         mapping->kind == kind && mapping->flags == flags;
        *address = may_share ? place(mapping, size) : 0;
        if (*address)
            return CUDA_SUCCESS;
    }

    mapping = map(like);
    *address = mapping ? place(mapping, size) : 0;
    return mapping ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void remove_allocation(struct mapping *mapping, struct allocation *allocation)
{
    LL_DELETE(mapping->allocations, allocation);
    mapping->used -= allocation->size;
    *bytes_of(mapping->kind) -= allocation->size;
    free(allocation);
}

void card_release(struct allocation *allocation)
{
    struct mapping *mapping = allocation->mapping;
    sim_counts.frees++;
    remove_allocation(mapping, allocation);
    if (!mapping->allocations)
        unmap(mapping);
}

void card_release_context(CUcontext context)
{
    struct mapping *mapping;
    struct mapping *following;
    DL_FOREACH_SAFE (mappings, mapping, following) {
        if (mapping->context != context)
            continue;
        while (mapping->allocations)
            remove_allocation(mapping, mapping->allocations);
        unmap(mapping);
    }
}

struct allocation *card_find(uintptr_t address, size_t size)
{
    struct mapping *mapping =
        address - space < space_size ? mapping_of_chunk[(address - space) / CHUNK] : NULL;
    struct allocation *allocation = mapping ? mapping->allocations : registered_find(address);
    allocation = allocation ? allocation : vmm_find(address);
    while (allocation && address - allocation->address >= allocation->size)
        allocation = allocation->next;
    return allocation && size <= allocation->address + allocation->size - address ? allocation
                                                                                  : NULL;
}

struct sim_usage sim_usage(void)
{
    __attribute__((cleanup(sim_leave))) struct guard guard = sim_enter(NEED_INIT);
    (void)guard;
    return sim_counts;
}

/* Like the real one, it gives the base's handle for an interior pointer. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER(NEED_CONTEXT);
    const struct allocation *allocation = card_find(address, 1);
    REQUIRE(allocation && allocation->mapping->kind == KIND_DEVICE);
    struct exported exported = {getpid(), space_file,
                                (size_t)file_start + allocation->address - space, allocation->size,
                                allocation->id};
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &exported, sizeof exported);
    return CUDA_SUCCESS;
}

/* The importer gets a copy, which is enough to see which bytes a handle names. */
CUresult cuIpcOpenMemHandle(CUdeviceptr *out, CUipcMemHandle handle, unsigned flags)
{
    ENTER(NEED_CONTEXT);
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    struct exported exported;
    memcpy(&exported, &handle, sizeof exported);
    REQUIRE(exported.pid > 0);
    uintptr_t address;
    TRY(card_allocate(KIND_DEVICE, 1, exported.size, &address));
    *out = address;

    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", exported.pid, exported.file);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t copied = pread(file, (void *)address, exported.size, (off_t)exported.offset);
    close(file);
    REQUIRE(copied == (ssize_t)exported.size);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    return cuMemFree(address);
}
