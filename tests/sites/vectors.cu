// Real Thrust and cuda_runtime.h frames, with no kernel. test_sites.py finds each line by its
// comment.
#include <thrust/device_vector.h>

extern "C" int cublasCreate_v2(void);

__attribute__((noinline)) static void make_room(size_t count)
{
    auto *keys = new thrust::device_vector<int>;
    keys->reserve(count); // thrust
    asm volatile("" : : "r"(keys) : "memory");
}

int main()
{
    float *weights;
    make_room(1 << 20);
    if (cudaMalloc(&weights, 3 << 20) != cudaSuccess) // runtime
        return 1;
    return cublasCreate_v2() != 0; // library
}
