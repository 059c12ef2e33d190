#include "contenders.h"

#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

namespace
{

// It starts empty and grows, so that what it reserves can be compared.
struct Rmm : Contender {
    rmm::mr::pool_memory_resource pool{rmm::mr::cuda_memory_resource{}, 0};

    void *allocate(size_t size, cudaStream_t stream) override
    {
        return pool.allocate(cuda::stream_ref{stream}, size, rmm::CUDA_ALLOCATION_ALIGNMENT);
    }

    void release(void *block, size_t size, cudaStream_t stream) override
    {
        pool.deallocate(cuda::stream_ref{stream}, block, size, rmm::CUDA_ALLOCATION_ALIGNMENT);
    }

    void flush() override
    {
        pool = rmm::mr::pool_memory_resource{rmm::mr::cuda_memory_resource{}, 0};
    }
};

} // namespace

std::unique_ptr<Contender> make_rmm()
{
    return std::make_unique<Rmm>();
}
