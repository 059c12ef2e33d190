#include "contenders.h"

#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

namespace {

// It starts empty and grows, so that what it reserves can be compared.
struct Rmm : Contender {
    using Pool = rmm::mr::pool_memory_resource<rmm::mr::cuda_memory_resource>;
    rmm::mr::cuda_memory_resource upstream;
    std::unique_ptr<Pool> pool = std::make_unique<Pool>(&upstream, 0);

    void *allocate(size_t size, cudaStream_t stream) override
    {
        return pool->allocate(rmm::cuda_stream_view{stream}, size);
    }

    void release(void *block, size_t size, cudaStream_t stream) override
    {
        pool->deallocate(rmm::cuda_stream_view{stream}, block, size);
    }

    void flush() override
    {
        pool = std::make_unique<Pool>(&upstream, 0);
    }
};

} // namespace

std::unique_ptr<Contender> make_rmm()
{
    return std::make_unique<Rmm>();
}
