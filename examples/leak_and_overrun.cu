// A program with two planted bugs, for cupool to find.
//
//   nvcc -g leak_and_overrun.cu -o app
//   cupool run --check on --trace app.trace ./app
//   cupool report app.trace
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include <cstdio>

__global__ void fill(float *values, int count)
{
    int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (index <= count) // one too many
        values[index] = 1;
}

static float sum_of_ones(int count)
{
    thrust::device_vector<float> values(count); // is overrun
    fill<<<count / 256 + 1, 256>>>(values.data().get(), count);
    return thrust::reduce(values.begin(), values.end());
}

static void prepare_scratch()
{
    void *scratch = nullptr;
    cudaMalloc(&scratch, 8 << 20); // is never freed
}

int main()
try {
    for (int round = 0; round < 10; round++) {
        prepare_scratch();
        std::printf("%.0f\n", sum_of_ones(1000));
    }
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
