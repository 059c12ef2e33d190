#include "contenders.h"

#include <cub/util_allocator.cuh>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::_Exit(1);
}

namespace
{

struct Plain : Contender {
    void *allocate(size_t size, cudaStream_t) override
    {
        void *block;
        check(cudaMalloc(&block, size));
        return block;
    }

    void release(void *block, size_t, cudaStream_t) override
    {
        check(cudaFree(block));
    }

    // cupool gives everything back for a request that fails.
    void flush() override
    {
        void *block;
        cudaMalloc(&block, size_t{1} << 44);
        cudaGetLastError();
    }
};

struct Async : Contender {
    cudaMemPool_t pool{};

    Async()
    {
        uint64_t everything = UINT64_MAX;
        check(cudaDeviceGetDefaultMemPool(&pool, 0));
        check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
    }

    void *allocate(size_t size, cudaStream_t stream) override
    {
        void *block;
        check(cudaMallocAsync(&block, size, stream));
        return block;
    }

    void release(void *block, size_t, cudaStream_t stream) override
    {
        check(cudaFreeAsync(block, stream));
    }

    void flush() override
    {
        check(cudaMemPoolTrimTo(pool, 0));
    }
};

struct Cub : Contender {
    // Powers of two from 256 B, with no limit. Its defaults would cache nothing above 2 MiB.
    cub::CachingDeviceAllocator cache{2U, 8U};

    void *allocate(size_t size, cudaStream_t stream) override
    {
        void *block;
        check(cache.DeviceAllocate(&block, size, stream));
        return block;
    }

    void release(void *block, size_t, cudaStream_t) override
    {
        check(cache.DeviceFree(block));
    }

    void flush() override
    {
        check(cache.FreeAllCached());
    }
};

// A step's nth allocation always gets the thread's nth buffer, as if that had been moved out of the
// loop. A step ends when nothing is live.
struct Hoisted : Contender {
    struct Buffer {
        std::unique_ptr<void, cudaError_t (*)(void *)> block{nullptr, cudaFree};
        size_t size = 0;
    };
    static inline thread_local std::vector<Buffer> buffers;
    static inline thread_local size_t next, live;

    void *allocate(size_t size, cudaStream_t stream) override
    {
        if (next == buffers.size())
            buffers.emplace_back();
        Buffer &buffer = buffers[next++];
        live++;
        if (buffer.size < size) {
            buffer.size = size_t{2} << (63 - __builtin_clzl((size - 1) | 1));
            buffer.block.reset(Plain().allocate(buffer.size, stream));
        }
        return buffer.block.get();
    }

    void release(void *, size_t, cudaStream_t) override
    {
        next = --live == 0 ? 0 : next;
    }

    void flush() override
    {
        buffers.clear();
    }
};

} // namespace

std::unique_ptr<Contender> make_contender(const std::string &name)
{
    if (name == "plain")
        return std::make_unique<Plain>();
    if (name == "async")
        return std::make_unique<Async>();
    if (name == "cub")
        return std::make_unique<Cub>();
    if (name == "hoisted")
        return std::make_unique<Hoisted>();
#ifdef WITH_RMM
    if (name == "rmm")
        return make_rmm();
#endif
    return nullptr;
}
