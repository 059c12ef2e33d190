// Times warm pairs of an allocation and its free, through the runtime. Prints "name<TAB>µs" rows.
#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Clock = std::chrono::steady_clock;

struct Kind {
    const char *name;
    cudaError_t (*allocate)(void **, size_t);
    cudaError_t (*release)(void *);
};

static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::exit(1);
}

template <typename Step> static double time_batch(Step step, long batch)
{
    auto start = Clock::now();
    for (long i = 0; i < batch; i++)
        step();
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// The median of nine batches, each long enough for the clock not to matter.
template <typename Step> static double microseconds(Step step)
{
    step();
    long batch = 1;
    while (time_batch(step, batch) < 4000)
        batch *= 2;
    std::array<double, 9> times;
    for (double &time : times)
        time = time_batch(step, batch) / static_cast<double>(batch);
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// Blocks that all stay live, so every one is a miss. Freeing them takes no part.
static void time_misses(const Kind &kind, size_t size, size_t count, const char *label)
{
    std::vector<void *> blocks(count);
    auto next = blocks.begin();
    double time =
        time_batch([&] { check(kind.allocate(&*next++, size)); }, static_cast<long>(count));
    std::printf("%s, first allocation, %s\t%f\n", kind.name, label,
                time / static_cast<double>(count));
    for (void *block : blocks)
        check(kind.release(block));
}

static void time_pair(const Kind &kind, size_t size, const char *label)
{
    double time = microseconds([&] {
        void *block;
        check(kind.allocate(&block, size));
        check(kind.release(block));
    });
    std::printf("%s pair, %s\t%f\n", kind.name, label, time);
}

static __global__ void nothing()
{
}

static __global__ void touch(char *bytes)
{
    bytes[blockIdx.x * blockDim.x + threadIdx.x]++;
}

int main()
{
    const Kind kinds[] = {
        {"device", cudaMalloc, cudaFree},
        {"pinned", cudaMallocHost, cudaFreeHost},
        {"managed", [](void **block, size_t size) { return cudaMallocManaged(block, size); },
         cudaFree},
    };
    for (const Kind &kind : kinds) {
        time_pair(kind, 1 << 20, "1 MiB");
        time_pair(kind, 16 << 20, "16 MiB");
    }
    // While a neighbour keeps its 2 MiB chunk, the driver is quick too.
    for (const Kind &kind : kinds) {
        void *neighbour;
        check(kind.allocate(&neighbour, 256));
        time_pair(kind, 256, "256 B beside a live block");
        check(kind.release(neighbour));
    }
    time_misses(kinds[0], 4096, 5000, "4 KiB");
    time_misses(kinds[0], 40 << 20, 100, "40 MiB");
    time_misses(kinds[1], 4 << 20, 20, "4 MiB");
    // Reused pages start on the GPU, and have to move back.
    double round = microseconds([] {
        char *block;
        check(cudaMallocManaged(&block, 1 << 20));
        std::fill_n(block, 1 << 20, 1);
        touch<<<1024, 1024>>>(block);
        check(cudaFree(block));
    });
    std::printf("managed 1 MiB, written by the CPU and then a kernel\t%f\n", round);
    std::printf("empty kernel launch\t%f\n", microseconds([] { nothing<<<1, 1>>>(); }));
    check(cudaDeviceSynchronize());
    return 0;
}
