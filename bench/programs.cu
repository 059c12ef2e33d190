// Whole programs, written so that any contender can serve them.
#include "row.h"

#include <thrust/device_ptr.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/unique.h>

#include <dlfcn.h>
#include <stdexcept>

namespace
{

struct Temporaries {
    using value_type = char;

    char *allocate(std::ptrdiff_t size)
    {
        return static_cast<char *>(contender->allocate(static_cast<size_t>(size), nullptr));
    }

    void deallocate(char *block, size_t size)
    {
        Row::before_free();
        contender->release(block, size, nullptr);
    }
};

struct Scramble {
    unsigned seed;

    __device__ unsigned operator()(unsigned index) const
    {
        unsigned mixed = (index + seed * 1000003U) * 2654435761U;
        return (mixed ^ mixed >> 15) % 1000003U;
    }
};

unsigned *words_of(const Block &block)
{
    return static_cast<unsigned *>(block.address);
}

unsigned count_of(const Block &block)
{
    return static_cast<unsigned>(block.size / sizeof(unsigned));
}

// Every word depends on the stage before, so a block that is reused too early changes the result.
__global__ void stage(const unsigned *in, unsigned in_count, unsigned *out, unsigned out_count)
{
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= out_count)
        return;
    unsigned word = in[index * 97 % in_count] + in[in_count - 1 - index % in_count] + index;
    for (int round = 0; round < 300; round++)
        word = (word ^ word >> 15) * 2654435761U + 1;
    out[index] = word;
}

unsigned process_event(std::mt19937 &random, cudaStream_t stream)
{
    Block in(log_uniform(random, 64 * KIB, 4 * MIB), stream);
    check(cudaMemsetAsync(in.address, static_cast<int>(random() % 256), in.size, stream));
    for (int i = 0; i < 8; i++) {
        Block out(log_uniform(random, 64 * KIB, 4 * MIB), stream);
        stage<<<(count_of(out) + 255) / 256, 256, 0, stream>>>(words_of(in), count_of(in),
                                                               words_of(out), count_of(out));
        in = std::move(out);
    }
    unsigned result;
    check(cudaMemcpyAsync(&result, words_of(in) + count_of(in) / 2, sizeof result,
                          cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    return result;
}

} // namespace

void thrust_loop()
{
    Row row("Thrust sort, unique and reduce, 1M keys");
    row.time_sequence(20, 300, [&, seed = 0U]() mutable {
        Temporaries temporaries;
        auto policy = thrust::cuda::par(temporaries);
        Block keys(1000000 * sizeof(unsigned));
        unsigned *end = words_of(keys) + count_of(keys);
        thrust::tabulate(policy, words_of(keys), end, Scramble{seed++});
        thrust::sort(policy, words_of(keys), end);
        Block distinct(keys.size);
        end = thrust::unique_copy(policy, words_of(keys), end, words_of(distinct));
        row.checksum = row.checksum * 31 + thrust::reduce(policy, words_of(distinct), end, 0ULL);
    });
}

void pipeline(int thread_count)
{
    Row row("event pipeline, " + std::to_string(thread_count) +
            (thread_count > 1 ? " threads" : " thread"));
    std::atomic<unsigned long long> checksum{0};
    row.time_threads(thread_count, [&](int number, cudaStream_t stream, Row::Pass pass) {
        std::mt19937 random(static_cast<unsigned>(number * 3 + pass));
        long events = (pass == Row::TIMED ? 800 : pass == Row::WARM_UP ? 400 : 40) / thread_count;
        for (long i = 0; i < events; i++)
            checksum += process_event(random, stream);
        return events;
    });
    row.checksum = checksum;
}

// Loaded here, so that the other groups start sooner.
void blas()
{
    std::string name = "libcublas.so." + std::to_string(CUDART_VERSION / 1000);
    void *library = dlopen(name.c_str(), RTLD_LAZY);
    if (!library)
        throw std::runtime_error(dlerror());
    auto *create = reinterpret_cast<int (*)(void **)>(dlsym(library, "cublasCreate_v2"));
    auto *destroy = reinterpret_cast<int (*)(void *)>(dlsym(library, "cublasDestroy_v2"));
    Row("cuBLAS create and destroy").time_sequence(50, 200, [&] {
        void *handle;
        if (create(&handle) != 0)
            throw std::runtime_error("cublasCreate failed");
        Row::before_free();
        destroy(handle);
    });
}
