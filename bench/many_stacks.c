/* Allocates and frees from many distinct stacks, for diagnostics.py. It needs no nvcc, and runs on
 * whichever libcuda.so.1 the loader finds.
 *
 *   many_stacks STACKS ROUNDS
 *
 * Half of the stacks allocate and half free. Each round uses them all, and the last one is timed.
 * The stacks are about as deep as PyTorch's, and part from each other in frames of several sizes,
 * whose unwritten words keep what earlier calls left there. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LEVELS = 100, LEVELS_PER_CHOICE = 10, WAYS = 4, LEAST_CALLS = 100000 };

typedef void frame(unsigned level, size_t path);
static frame *const volatile ways[WAYS];

static inline __attribute__((always_inline)) void go_on(unsigned level, size_t path)
{
    CUdeviceptr block;
    if (level == LEVELS) {
        if (cuMemAlloc(&block, 1000) || cuMemFree(block))
            exit(1);
    } else if (level % LEVELS_PER_CHOICE == 0) {
        ways[path % WAYS](level + 1, path / WAYS);
    } else {
        ways[level % WAYS](level + 1, path);
    }
}

#define FRAME(name, words)                        \
    static void name(unsigned level, size_t path) \
    {                                             \
        volatile size_t locals[words];            \
        locals[0] = words;                        \
        go_on(level, path);                       \
        (void)locals[0];                          \
    }
FRAME(first, 2)
FRAME(second, 3)
FRAME(third, 12)
FRAME(fourth, 40)

static frame *const volatile ways[WAYS] = {first, second, third, fourth};

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    CUcontext context;
    if (count != 3 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
        cuCtxSetCurrent(context))
        return 1;
    size_t paths = strtoul(arguments[1], NULL, 10) / 2;
    size_t pairs = paths > LEAST_CALLS / 2 ? paths : LEAST_CALLS / 2;
    double start = 0;
    for (long round = strtol(arguments[2], NULL, 10); round > 0 && paths > 0; round--) {
        start = thread_seconds();
        for (size_t i = 0; i < pairs; i++)
            first(0, i % paths);
    }
    printf("time %.9f for each call\n", (thread_seconds() - start) / (double)(2 * pairs));
}
