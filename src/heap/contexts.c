#include "heap/contexts.h"

#include "driver/memory.h"
#include "heap/budget.h"
#include "heap/lanes.h"
#include "heap/teardown.h"

static struct device *find_device(int ordinal)
{
    struct device *device;
    LL_SEARCH_SCALAR(heap.devices, device, ordinal, ordinal);
    return device;
}

static int compare_devices(const struct device *a, const struct device *b)
{
    return a->ordinal - b->ordinal;
}

struct device *contexts_device(int ordinal)
{
    if (ordinal < 0 || find_device(ordinal))
        return find_device(ordinal);
    heap_unlock();
    size_t memory = driver_device_memory(ordinal);
    heap_lock();
    if (memory == 0 || find_device(ordinal))
        return find_device(ordinal);

    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    device->ordinal = ordinal;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        budget_open(&device->accounts[kind], kind, ordinal, memory);
    LL_INSERT_INORDER(heap.devices, device, compare_devices);
    lanes_recall();
    return device;
}

struct device *contexts_current_device(void)
{
    heap_unlock();
    int ordinal = driver_current_device();
    heap_lock();
    return contexts_device(ordinal);
}

struct account *contexts_current_account(enum kind kind)
{
    if (kind == KIND_PINNED)
        return &heap.pinned;
    struct device *device = contexts_current_device();
    return device ? &device->accounts[kind] : NULL;
}

struct context *contexts_find(CUcontext handle)
{
    for (;;) {
        struct context *context;
        LL_SEARCH_SCALAR(heap.contexts, context, handle, handle);
        if (!context || !context->closing)
            return context;
        heap_wait();
    }
}

/* May unlock. */
static struct context *find_or_add(CUcontext handle, struct device *device, bool green)
{
    struct context *context = contexts_find(handle);
    if (context || !device)
        return context;
    context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    *context = (struct context){
        .handle = handle, .number = ++heap.last_context_number, .device = device, .green = green};
    LL_APPEND(heap.contexts, context);
    return context;
}

struct context *contexts_for(const struct current *current)
{
    struct context *context = contexts_find(current->handle);
    if (context && context->id != 0 && context->id != current->id) {
        /* The handle has outlived its context, and no hook saw that go. */
        teardown_close(context);
        teardown_finish(context);
        context = NULL;
    }
    if (!context) {
        heap_unlock();
        bool green = driver_current_is_green();
        heap_lock();
        context = find_or_add(current->handle, contexts_current_device(), green);
    }
    if (context)
        context->id = current->id;
    return context;
}

struct pool *contexts_pool(const struct current *current, enum kind kind, unsigned flags)
{
    struct context *context = contexts_for(current);
    if (!context)
        return NULL;
    struct pool *pool;
    LL_FOREACH (context->pools, pool)
        if (pool->kind == kind && pool->flags == flags && !pool->is_private)
            return pool;

    pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->context = context;
    pool->account = kind == KIND_PINNED ? &heap.pinned : &context->device->accounts[kind];
    pool->index = &heap.index;
    pool->kind = kind;
    pool->flags = flags;
    LL_APPEND(context->pools, pool);
    return pool;
}

void contexts_drop_dead_primaries(void)
{
    const struct device *device;
    LL_FOREACH (heap.devices, device) {
        struct context *context;
        LL_SEARCH_SCALAR(heap.contexts, context, handle, device->primary);
        if (!context || context->id == 0)
            continue;
        struct current known = {context->handle, context->id};
        heap_unlock();
        bool gone = driver_has_gone(known);
        heap_lock();
        context = gone ? contexts_find(known.handle) : NULL;
        if (context && context->id == known.id) {
            teardown_close(context);
            teardown_finish(context);
        }
    }
}

void contexts_enter(struct context *context)
{
    context->entered++;
}

void contexts_leave(struct context *context)
{
    if (--context->entered > 0)
        return;
    if (context->has_abandoned_pools)
        teardown_abandoned_pools(context);
    if (context->closing)
        heap_notify();
}

bool contexts_visit(bool (*visit)(struct context *context, void *argument), void *argument)
{
    struct context *context;
    LL_FOREACH (heap.contexts, context) {
        if (context->closing || context->green)
            continue;
        contexts_enter(context);
        bool go_on = visit(context, argument);
        contexts_leave(context);
        if (!go_on)
            return false;
    }
    return true;
}

struct users {
    const struct pool *pool;
    bool (*visit)(struct context *context, void *pool);
};

static bool visit_if_it_reaches(struct context *other, void *argument)
{
    const struct users *users = argument;
    const struct context *owner = users->pool->context;
    bool reaches = other->device != owner->device &&
                   (users->pool->kind != KIND_DEVICE || owner->peers & device_bit(other->device));
    return !reaches || users->visit(other, (void *)users->pool);
}

bool contexts_visit_users(const struct pool *pool,
                          bool (*visit)(struct context *context, void *pool))
{
    if (!visit(pool->context, (void *)pool))
        return false;
    return contexts_is_only_user(pool) ||
           contexts_visit(visit_if_it_reaches, &(struct users){pool, visit});
}

bool contexts_is_only_user(const struct pool *pool)
{
    return !heap.devices->next || (pool->kind == KIND_DEVICE && pool->context->peers == 0);
}

/* A context is recorded before it allocates, because its kernels may use another's memory. */
void heap_context_created(void)
{
    struct current current;
    if (driver_current(&current) != CUDA_SUCCESS)
        return;
    heap_lock();
    contexts_for(&current);
    heap_unlock();
}

struct device *contexts_claim_primary(int ordinal)
{
    struct device *device = contexts_device(ordinal);
    while (device && device->primary_changing)
        heap_wait();
    if (device)
        device->primary_changing = true;
    return device;
}

void contexts_unclaim_primary(struct device *device)
{
    if (device)
        device->primary_changing = false;
    heap_notify();
}

struct device *heap_retaining(int device)
{
    heap_lock();
    struct device *claimed = contexts_claim_primary(device);
    heap_unlock();
    return claimed;
}

void heap_retained(struct device *device, CUcontext handle, bool green)
{
    heap_lock();
    if (device && handle) {
        device->primary = green ? device->primary : handle;
        device->primary_retains++;
        find_or_add(handle, device, green);
    }
    contexts_unclaim_primary(device);
    heap_unlock();
}

void heap_peer_access_enabled(CUcontext owner)
{
    heap_lock();
    struct device *peer = contexts_current_device();
    struct context *context = contexts_find(owner);
    if (peer && context)
        context->peers |= device_bit(peer);
    lanes_recall();
    heap_unlock();
}
