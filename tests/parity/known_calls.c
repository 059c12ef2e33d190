/* A program whose every call is known, for test_report.py to hold the counters to. */
#include "parity/scenario.h"

#include <pthread.h>

static CUdeviceptr freed_at_exit;

static void free_at_exit(void)
{
    MUST(cuMemFree(freed_at_exit));
}

static void release_as_the_runtime_does(void)
{
    cuDevicePrimaryCtxRelease(0);
}

SCENARIO(known_calls)
{
    use_device(0);
    MUST(atexit(release_as_the_runtime_does));

    CUdeviceptr first = allocate(KIND_DEVICE, 1000);
    for (int i = 0; i < 10; i++)
        warm(KIND_DEVICE, 16 * MIB);
    CUdeviceptr pitched;
    MUST(cuMemAllocPitch(&pitched, &(size_t){0}, 1000, 30, 4));
    MUST(cuMemFree(first));
    MUST(cuMemFree(first) != CUDA_ERROR_INVALID_VALUE);
    MUST(cuMemAlloc(&first, 0) != CUDA_ERROR_INVALID_VALUE);

    for (int i = 0; i < 4; i++)
        warm(KIND_PINNED, 3000);
    void *pinned;
    MUST(cuMemAllocHost(&pinned, 777));

    /* The advised block is not kept, and the one from the capture is never pooled. */
    CUdeviceptr managed = allocate_reused(KIND_MANAGED, MIB);
    MUST(advise(managed, MIB, CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
    MUST(cuMemFree(managed));
    CUstream stream = new_stream();
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate(KIND_MANAGED, 12345);
    MUST(cuStreamDestroy(stream));
    allocate(KIND_MANAGED, 4096);
}

SCENARIO(known_calls_around_a_reset)
{
    use_device(0);
    MUST(atexit(free_at_exit));
    allocate(KIND_DEVICE, 3000);
    allocate(KIND_PINNED, 5000);
    warm(KIND_DEVICE, 8 * MIB);
    MUST(cuDevicePrimaryCtxReset(0));
    use_device(0);
    freed_at_exit = allocate(KIND_DEVICE, 1024);
}

SCENARIO(known_calls_on_each_device)
{
    int count;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&count));
    while (count-- > 0) {
        use_device(count);
        allocate(KIND_DEVICE, (size_t)count + 1);
        allocate(KIND_MANAGED, 10 * ((size_t)count + 1));
        allocate(KIND_PINNED, 100);
    }
}

SCENARIO(known_async_calls)
{
    use_device(0);
    CUstream stream = new_stream();
    CUdeviceptr blocks[3];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        MUST(cuMemAllocAsync(&blocks[i], (i + 1) * MIB, stream));
    MUST(cuMemFreeAsync(blocks[0], stream) || cuStreamSynchronize(stream));
    MUST(cuMemFreeHost((void *)blocks[1]) != CUDA_ERROR_INVALID_VALUE);
    MUST(cuMemFree(blocks[1]));
    MUST(cuMemAllocAsync(&blocks[0], 2 * total_memory(), stream) != CUDA_ERROR_OUT_OF_MEMORY);

    CUgraph graph;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&blocks[0], 64 * MIB, stream));
    MUST(cuStreamEndCapture(stream, &graph) || cuGraphDestroy(graph));
}

/* Enough addresses that the records of freed ones are dropped while others are live. */
SCENARIO(known_async_calls_at_many_addresses)
{
    use_device(0);
    static CUdeviceptr blocks[2000];
    for (size_t round = 1; round <= 4; round++) {
        for (size_t i = 0; i < LENGTH(blocks); i++) {
            MUST(i % 2 == 0 && round > 1 && cuMemFreeAsync(blocks[i], NULL));
            MUST((i % 2 == 0 || round == 1) && cuMemAllocAsync(&blocks[i], round * 512, NULL));
        }
    }
    for (size_t i = 0; i < LENGTH(blocks); i++)
        MUST(cuMemFreeAsync(blocks[i], NULL));
}

enum { THREADS = 4 };

static pthread_barrier_t all_here;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* Pairs of device memory go by turns, and of pinned memory all at once. */
static void *make_pairs(void *context)
{
    MUST(cuCtxSetCurrent(context));
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&turn);
        warm(KIND_DEVICE, 4000);
        warm(KIND_DEVICE, 9000);
        pthread_mutex_unlock(&turn);
        warm(KIND_PINNED, 100);
    }
    CUdeviceptr block = allocate(KIND_PINNED, 100);
    pthread_barrier_wait(&all_here);
    MUST(try_free(KIND_PINNED, block));
    return NULL;
}

SCENARIO(known_calls_from_threads)
{
    CUcontext context = use_device(0);
    pthread_t threads[THREADS];
    MUST(pthread_barrier_init(&all_here, NULL, THREADS));
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, make_pairs, context));
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_join(threads[i], NULL));

    /* The peak is made by blocks from the thread cache, and the last is still out at exit. */
    for (int i = 0; i < 100; i++) {
        warm(KIND_MANAGED, 1000);
        warm(KIND_MANAGED, 50000);
    }
    CUdeviceptr small = allocate(KIND_MANAGED, 1000);
    allocate(KIND_MANAGED, 50000);
    MUST(cuMemFree(small));
}
