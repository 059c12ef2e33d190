// The allocators that the benchmark compares. cupool is the plain one, under LD_PRELOAD.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <string>

struct Contender {
    virtual ~Contender() = default;
    virtual void *allocate(size_t size, cudaStream_t stream) = 0;
    virtual void release(void *block, size_t size, cudaStream_t stream) = 0;
    // Gives back all that it has kept. No block is live.
    virtual void flush() = 0;
};

// Null for a name that this build lacks.
std::unique_ptr<Contender> make_contender(const std::string &name);
std::unique_ptr<Contender> make_rmm();

// Ends the program on an error.
void check(cudaError_t error);
