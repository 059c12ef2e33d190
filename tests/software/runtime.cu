// The runtime's allocation calls and streams. It is built with the static runtime, the shared one,
// and per-thread default streams. test_runtime.py knows every call that it makes.
#include "checked.h"

constexpr int COUNT = 1 << 18;
constexpr size_t BYTES = COUNT * sizeof(int);

__global__ void add(const int *in, int *out, int addend, long long delay)
{
    for (long long start = clock64(); clock64() - start < delay;)
        continue;
    for (unsigned i = threadIdx.x; i < COUNT; i += blockDim.x)
        out[i] = in[i] + addend;
}

static void expect(const int *values, int addend)
{
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += values[i] != i + addend;
    MUST(wrong);
}

// The CPU writes managed memory, and kernels carry it through device memory to pinned memory. Only
// the first free stands between the slow last kernel and the host's read.
static void relay(int round, cudaStream_t first, cudaStream_t second)
{
    int *managed;
    int *device;
    int *pinned;
    cudaEvent_t handed_over;
    MUST(cudaMallocManaged(&managed, BYTES));
    MUST(cudaMalloc(&device, BYTES));
    MUST(round % 2 ? cudaMallocHost(&pinned, BYTES) : cudaHostAlloc(&pinned, BYTES, 0));
    MUST(cudaEventCreate(&handed_over));
    for (int i = 0; i < COUNT; i++)
        managed[i] = i + 1000 * round;

    add<<<1, 256, 0, first>>>(managed, device, 1, 0);
    MUST(cudaEventRecord(handed_over, first));
    MUST(cudaStreamWaitEvent(second, handed_over));
    add<<<1, 256, 0, second>>>(device, pinned, 2, 5000000);
    MUST(cudaFree(device));
    expect(pinned, 1000 * round + 3);

    MUST(cudaEventDestroy(handed_over));
    MUST(cudaFreeHost(pinned));
    MUST(cudaFree(managed));
    std::printf("round %d is right\n", round);
}

static void pitched()
{
    void *plane;
    size_t pitch;
    cudaPitchedPtr volume;
    MUST(cudaMallocPitch(&plane, &pitch, 1000, 30));
    MUST(cudaMemset2D(plane, pitch, 1, 1000, 30));
    MUST(cudaFree(plane));
    MUST(cudaMalloc3D(&volume, make_cudaExtent(100, 20, 10)));
    MUST(cudaMemset3D(volume, 1, make_cudaExtent(100, 20, 10)));
    MUST(cudaFree(volume.ptr));
    std::printf("pitches %zu and %zu\n", pitch, volume.pitch);

    cudaPointerAttributes attributes;
    MUST(cudaPointerGetAttributes(&attributes, plane));
    std::printf("type after free %d\n", attributes.type);
    std::printf("double free %d", cudaFree(plane));
    std::printf(", last error %d\n", cudaGetLastError());
}

// Writes one element past a block, which is within what cupool rounds it to.
static int overrun()
{
    int *in;
    int *out;
    MUST(cudaMalloc(&in, BYTES));
    MUST(cudaMalloc(&out, BYTES - sizeof(int)));
    add<<<1, 256>>>(in, out, 0, 0);
    return cudaDeviceSynchronize() != cudaSuccess;
}

int main(int count, char ** /*arguments*/)
{
    if (count > 1)
        return overrun();

    cudaStream_t streams[3] = {nullptr, cudaStreamPerThread};
    MUST(cudaStreamCreateWithFlags(&streams[2], cudaStreamNonBlocking));
    for (int round = 0; round < 9; round++)
        relay(round, streams[round % 3], streams[round / 3]);
    pitched();
    pitched();

    MUST(cudaDeviceReset());
    relay(9, nullptr, nullptr);
    void *leak;
    MUST(cudaMalloc(&leak, 12345));
    return 0;
}
