// Times warm pairs of an allocation and its free, through the runtime. Prints "name<TAB>µs" rows.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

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

// Doubles the batch until it lasts long enough for the clock not to matter.
template <typename Step> static double microseconds(Step step)
{
    step();
    for (long batch = 1;; batch *= 2) {
        auto start = Clock::now();
        for (long i = 0; i < batch; i++)
            step();
        std::chrono::duration<double, std::micro> time = Clock::now() - start;
        if (time.count() > 20000 && batch >= 4)
            return time.count() / static_cast<double>(batch);
    }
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
    std::printf("empty kernel launch\t%f\n", microseconds([] { nothing<<<1, 1>>>(); }));
    check(cudaDeviceSynchronize());
    return 0;
}
