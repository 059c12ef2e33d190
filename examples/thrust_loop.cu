// An ordinary Thrust program that knows nothing of cupool: it sorts a million keys, drops the
// duplicates and sums the rest, with fresh vectors in each round.
//
//   nvcc -O2 thrust_loop.cu -o thrust_loop && ./thrust_loop [ROUNDS]
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/unique.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

struct Scramble {
    unsigned seed;

    __device__ unsigned operator()(unsigned index) const
    {
        unsigned mixed = (index + seed * 1000003U) * 2654435761U;
        return (mixed ^ mixed >> 15) % 1000003U;
    }
};

static unsigned long long sum_of_distinct_keys(unsigned seed)
{
    thrust::device_vector<unsigned> keys(1000000);
    thrust::tabulate(keys.begin(), keys.end(), Scramble{seed});
    thrust::sort(keys.begin(), keys.end());
    thrust::device_vector<unsigned> distinct(keys.size());
    auto end = thrust::unique_copy(keys.begin(), keys.end(), distinct.begin());
    return thrust::reduce(distinct.begin(), end, 0ULL);
}

int main(int count, char **arguments)
try {
    long rounds = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 2000;

    // The first round starts CUDA and loads the kernels, so it isn't timed.
    unsigned long long checksum = sum_of_distinct_keys(0);
    auto start = std::chrono::steady_clock::now();
    for (unsigned round = 1; round <= rounds; round++)
        checksum = checksum * 31 + sum_of_distinct_keys(round);
    std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

    std::printf("checksum %llx\ntime %.6f s for %ld rounds\n", checksum, time.count(), rounds);
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
