/* What waits for the GPU, and what must not. */
#include "parity/scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* Frees a block while `user` has late writes queued to it and to a witness. */
static void free_under_late_writes(enum kind kind, size_t size, CUcontext owner, CUcontext user,
                                   CUcontext freer)
{
    MUST(cuCtxSetCurrent(owner));
    CUdeviceptr witness = allocate(KIND_PINNED, 1);
    CUdeviceptr block = allocate_reused(kind, size);
    *(char *)witness = 0;

    MUST(cuCtxSetCurrent(user));
    CUstream stream = new_stream();
    delay(stream);
    MUST(cuMemsetD8Async(block, 0xdd, size, stream));
    MUST(cuMemsetD8Async(witness, 1, 1, stream));

    MUST(cuCtxSetCurrent(freer));
    MUST(try_free(kind, block));
    bool finished = *(volatile char *)witness;
    CUcontext afterwards;
    MUST(cuCtxGetCurrent(&afterwards));

    MUST(cuCtxSetCurrent(owner));
    CUdeviceptr next = allocate(kind, size);
    paint(next, 0x11, size);
    MUST(cuStreamSynchronize(stream));
    printf("%s, %zu bytes: work finished %d, next owner unharmed %d, context kept %d\n",
           kind_name(kind), size, finished, holds(kind, next, 0x11, size), afterwards == freer);
    MUST(try_free(kind, next));
    MUST(try_free(KIND_PINNED, witness));
}

SCENARIO(free_waits_for_a_non_blocking_stream)
{
    CUcontext context = use_device(0);
    FOR_EACH_KIND (kind) {
        free_under_late_writes(kind, 256, context, context, context);
        free_under_late_writes(kind, 3 * MIB, context, context, context);
    }
}

SCENARIO(free_waits_for_the_owner_whatever_is_current)
{
    CUcontext owner = use_device(0);
    CUcontext other;
    MUST(create_context(&other, 0, 0));
    FOR_EACH_KIND (kind) {
        free_under_late_writes(kind, 4096, owner, owner, other);
        free_under_late_writes(kind, 4096, owner, owner, NULL);
    }
}

SCENARIO(free_waits_for_other_devices_that_reach_the_block)
{
    CUcontext owner = use_device(0);
    CUcontext user = use_device(1);
    MUST(cuCtxEnablePeerAccess(owner, 0));
    FOR_EACH_KIND (kind)
        free_under_late_writes(kind, 4096, owner, user, owner);
}

/* With no launch in it, even a deferred free takes the block through the thread cache. */
SCENARIO(a_block_freed_in_a_tight_loop_is_not_reused_early)
{
    use_device(0);
    CUstream stream = new_stream();
    CUdeviceptr scratch = allocate(KIND_DEVICE, 64 * MIB);
    FOR_EACH_KIND (kind) {
        CUdeviceptr block = allocate_reused(kind, 4096);
        for (int i = 0; i < 4; i++)
            MUST(cuMemsetD8Async(scratch, 0, 64 * MIB, stream));
        MUST(cuMemsetD8Async(block, 0xdd, 4096, stream) || try_free(kind, block));

        CUdeviceptr next[16];
        for (size_t i = 0; i < LENGTH(next); i++)
            paint(next[i] = allocate(kind, 4096), 0x11, 4096);
        MUST(cuStreamSynchronize(stream));
        size_t unharmed = 0;
        for (size_t i = 0; i < LENGTH(next); i++)
            unharmed += holds(kind, next[i], 0x11, 4096);
        SHOW(unharmed);
    }
}

static void *free_after_own_work(void *context)
{
    MUST(cuCtxSetCurrent(context));
    CUstream stream = new_stream();
    volatile unsigned *witness = (unsigned *)allocate(KIND_PINNED, sizeof *witness);
    uintptr_t early = 0;
    /* The first frees are then sure to wait at the same time. */
    delay(stream);
    for (unsigned round = 1; round <= 3000; round++) {
        CUdeviceptr block = allocate(KIND_DEVICE, 4096);
        MUST(cuMemsetD32Async((uintptr_t)witness, round, 1, stream) || cuMemFree(block));
        early += *witness != round;
    }
    return (void *)early;
}

SCENARIO(frees_from_many_threads_each_wait_for_their_own_work)
{
    CUcontext context = use_device(0);
    allocate(KIND_DEVICE, 4096);
    pthread_t threads[8];
    for (size_t i = 0; i < LENGTH(threads); i++)
        MUST(pthread_create(&threads[i], NULL, free_after_own_work, context));
    bool all = true;
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *early;
        MUST(pthread_join(threads[i], &early));
        all &= !early;
    }
    printf("work finished %d\n", all);
}

SCENARIO(a_block_returns_only_to_its_own_context)
{
    CUcontext contexts[3] = {use_device(0)};
    int devices;
    MUST(cuDeviceGetCount(&devices));
    MUST(create_context(&contexts[1], 0, 0));
    MUST(create_context(&contexts[2], 0, devices - 1));
    for (size_t turn = 0; turn < 2 * LENGTH(contexts); turn++) {
        CUcontext context = contexts[turn % LENGTH(contexts)];
        MUST(cuCtxSetCurrent(context));
        FOR_EACH_KIND (kind) {
            CUdeviceptr block = allocate(kind, 4096);
            CUcontext owner;
            MUST(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, block));
            SHOW(owner == context);
            MUST(try_free(kind, block));
        }
    }
}

static atomic_bool gate_open;
static atomic_bool gate_timed_out;

/* Stands for a kernel that waits on the host. */
static void wait_at_gate(void *unused)
{
    (void)unused;
    uint64_t deadline = read_clock(CLOCK_MONOTONIC) + 4 * SECOND;
    while (!gate_open && !(gate_timed_out = read_clock(CLOCK_MONOTONIC) > deadline))
        sleep_for(MILLISECOND);
}

static void *free_device_block(void *block)
{
    MUST(cuMemFree((uintptr_t)block));
    return NULL;
}

SCENARIO(a_waiting_free_holds_no_one_up)
{
    use_device(0);
    CUdeviceptr block = allocate_reused(KIND_DEVICE, 4 * MIB);
    CUdeviceptr other = allocate(KIND_DEVICE, 4096);
    MUST(cuLaunchHostFunc(new_stream(), wait_at_gate, NULL));
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, free_device_block, (void *)block));
    sleep_for(SECOND / 10);

    size_t size;
    MUST(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, other));
    gate_open = true;
    MUST(pthread_join(thread, NULL));
    SHOW(gate_timed_out);
}

SCENARIO(allocation_does_not_wait)
{
    use_device(0);
    FOR_EACH_KIND (kind)
        warm(kind, 4 * MIB);
    warm(KIND_DEVICE, total_memory() / 4);
    CUstream stream = new_stream();
    MUST(cuLaunchHostFunc(stream, wait_at_gate, NULL));

    /* Hits, then misses that take the cache past its limit. */
    FOR_EACH_KIND (kind) {
        allocate(kind, 4 * MIB);
        allocate(kind, 40 * MIB);
    }
    allocate(KIND_DEVICE, total_memory() / 3);
    SHOW(free_memory() > 0);
    gate_open = true;
    MUST(cuStreamSynchronize(stream));
    SHOW(gate_timed_out);
}

/* Run with a short decay: releasing the idle block would hold up the launch that ends the wait. */
SCENARIO(decay_does_not_block_launches)
{
    use_device(0);
    CUdeviceptr flag = allocate(KIND_DEVICE, 4);
    CUstream waiting = new_stream();
    CUstream other = new_stream();
    FOR_EACH_KIND (kind)
        warm(kind, 64 * MIB);
    MUST(cuLaunchHostFunc(waiting, wait_at_gate, NULL));
    sleep_for(SECOND);
    MUST(cuMemsetD8Async(flag, 1, 4, other));
    gate_open = true;
    MUST(cuCtxSynchronize());
    SHOW(gate_timed_out);
}

/* Run with a short decay. A real free of this memory would wait for the second device. */
SCENARIO(releasing_shared_memory_does_not_wait_on_another_device)
{
    CUcontext first = use_device(0);
    FOR_EACH_KIND (kind)
        warm(kind, 4 * MIB);
    use_device(1);
    CUstream stream = new_stream();
    MUST(cuLaunchHostFunc(stream, wait_at_gate, NULL));
    MUST(cuCtxSetCurrent(first));
    sleep_for(SECOND / 2);
    SHOW(free_memory() > 0);
    warm(KIND_DEVICE, 4 * MIB);
    delay(new_stream());
    gate_open = true;
    MUST(cuStreamSynchronize(stream));
    SHOW(gate_timed_out);
}

/* Run with a device limit of 910 MiB, which has room for the request but not for its size class. */
SCENARIO(allocation_does_not_wait_for_the_sake_of_rounding)
{
    use_device(0);
    warm(KIND_DEVICE, 844 * MIB);
    CUstream stream = new_stream();
    MUST(cuLaunchHostFunc(stream, wait_at_gate, NULL));
    allocate(KIND_DEVICE, 66 * MIB);
    gate_open = true;
    MUST(cuStreamSynchronize(stream));
    SHOW(gate_timed_out);
}

static void allocate_in_callback(void *block)
{
    FOR_EACH_KIND (kind)
        SHOW(try_allocate(kind, 4096, &(CUdeviceptr){0}));
    SHOW(cuMemFree((uintptr_t)block));
}

SCENARIO(a_host_callback_may_not_allocate)
{
    use_device(0);
    CUdeviceptr block = allocate(KIND_DEVICE, 4096);
    FOR_EACH_KIND (kind)
        warm(kind, 4096);
    MUST(cuLaunchHostFunc(new_stream(), allocate_in_callback, (void *)block));
    MUST(cuCtxSynchronize());
    SHOW(cuMemFree(block));
}
