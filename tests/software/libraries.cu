// One CUDA library at a time, with fresh handles and buffers in each round.
#include "checked.h"

#include <cub/device/device_radix_sort.cuh>
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvrtc.h>

#include <map>
#include <numeric>
#include <string>

#ifdef WITH_CUDNN
#include <cudnn.h>
#endif

constexpr int SIDE = 256;
constexpr int AREA = SIDE * SIDE;
static const float one = 1;
static const float zero = 0;

static void use_cublas(const Buffer<float> &in, const Buffer<float> &out)
{
    cublasHandle_t handle;
    MUST(cublasCreate(&handle));
    MUST(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, SIDE, SIDE, SIDE, &one, in.get(), SIDE,
                     in.get(), SIDE, &zero, out.get(), SIDE));
    MUST(cublasDestroy(handle));
}

static void use_cufft(const Buffer<float> &in, const Buffer<float> &out)
{
    // A prime length needs a workspace.
    cufftHandle plan;
    MUST(cufftPlan1d(&plan, 16381, CUFFT_C2C, 2));
    MUST(cufftExecC2C(plan, reinterpret_cast<cufftComplex *>(in.get()),
                      reinterpret_cast<cufftComplex *>(out.get()), CUFFT_FORWARD));
    MUST(cufftDestroy(plan));
}

static void use_cusolver(const Buffer<float> & /*in*/, const Buffer<float> &out)
{
    cusolverDnHandle_t handle;
    int work_size;
    MUST(cusolverDnCreate(&handle));
    MUST(cusolverDnSgetrf_bufferSize(handle, SIDE, SIDE, out.get(), SIDE, &work_size));
    Buffer<float> work(static_cast<size_t>(work_size));
    Buffer<int> pivots(SIDE + 1);
    MUST(cusolverDnSgetrf(handle, SIDE, SIDE, out.get(), SIDE, work.get(), pivots.get(),
                          pivots.get() + SIDE));
    pivots.show();
    MUST(cusolverDnDestroy(handle));
}

static void use_cusparse(const Buffer<float> &in, const Buffer<float> &out)
{
    std::vector<int> counting(AREA + 1);
    std::iota(counting.begin(), counting.end(), 0);
    Buffer<int> indices(counting);
    cusparseHandle_t handle;
    cusparseSpMatDescr_t diagonal;
    cusparseDnVecDescr_t x;
    cusparseDnVecDescr_t y;
    size_t work_size;
    MUST(cusparseCreate(&handle));
    MUST(cusparseCreateCsr(&diagonal, AREA, AREA, AREA, indices.get(), indices.get(), in.get(),
                           CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                           CUDA_R_32F));
    MUST(cusparseCreateDnVec(&x, AREA, in.get(), CUDA_R_32F));
    MUST(cusparseCreateDnVec(&y, AREA, out.get(), CUDA_R_32F));
    MUST(cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, diagonal, x, &zero,
                                 y, CUDA_R_32F, CUSPARSE_SPMV_CSR_ALG2, &work_size));
    Buffer<char> work(work_size);
    MUST(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, diagonal, x, &zero, y,
                      CUDA_R_32F, CUSPARSE_SPMV_CSR_ALG2, work.get()));
    MUST(cusparseDestroyDnVec(x) || cusparseDestroyDnVec(y) || cusparseDestroySpMat(diagonal));
    MUST(cusparseDestroy(handle));
}

static void use_curand(const Buffer<float> & /*in*/, const Buffer<float> &out)
{
    curandGenerator_t generator;
    MUST(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_XORWOW));
    MUST(curandSetPseudoRandomGeneratorSeed(generator, 11));
    MUST(curandGenerateNormal(generator, out.get(), AREA, 0, 1));
    MUST(curandDestroyGenerator(generator));
}

// It also mixes the runtime with linked driver calls.
static void use_nvrtc(const Buffer<float> &in, const Buffer<float> &out)
{
    const char *source =
        "extern \"C\" __global__ void square(const float *in, float *out) {"
        "  int i = blockIdx.x * blockDim.x + threadIdx.x; out[i] = in[i] * in[i]; }";
    nvrtcProgram program;
    size_t size;
    MUST(nvrtcCreateProgram(&program, source, "square.cu", 0, nullptr, nullptr));
    MUST(nvrtcCompileProgram(program, 0, nullptr));
    MUST(nvrtcGetPTXSize(program, &size));
    std::vector<char> ptx(size);
    MUST(nvrtcGetPTX(program, ptx.data()));
    MUST(nvrtcDestroyProgram(&program));

    CUmodule module;
    CUfunction square;
    float *pointers[] = {in.get(), out.get()};
    void *arguments[] = {static_cast<void *>(&pointers[0]), static_cast<void *>(&pointers[1])};
    MUST(cuModuleLoadData(&module, ptx.data()));
    MUST(cuModuleGetFunction(&square, module, "square"));
    MUST(cuLaunchKernel(square, SIDE, 1, 1, SIDE, 1, 1, 0, nullptr, arguments, nullptr));
    MUST(cuCtxSynchronize());
    MUST(cuModuleUnload(module));
}

static void use_cub(const Buffer<float> &in, const Buffer<float> &out)
{
    size_t work_size = 0;
    MUST(cub::DeviceRadixSort::SortKeys(nullptr, work_size, in.get(), out.get(), AREA));
    Buffer<char> work(work_size);
    MUST(cub::DeviceRadixSort::SortKeys(work.get(), work_size, in.get(), out.get(), AREA));
}

#ifdef WITH_CUDNN
static void use_cudnn(const Buffer<float> &in, const Buffer<float> &out)
{
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t shape;
    MUST(cudnnCreate(&handle));
    MUST(cudnnCreateTensorDescriptor(&shape));
    MUST(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, SIDE, SIDE, 1, 1));
    MUST(cudnnSoftmaxForward(handle, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one,
                             shape, in.get(), &zero, shape, out.get()));
    MUST(cudnnDestroyTensorDescriptor(shape));
    MUST(cudnnDestroy(handle));
}
#endif

int main(int count, char **arguments)
{
    const std::map<std::string, void (*)(const Buffer<float> &, const Buffer<float> &)> uses = {
        {"cublas", use_cublas},     {"cufft", use_cufft},   {"cusolver", use_cusolver},
        {"cusparse", use_cusparse}, {"curand", use_curand}, {"nvrtc", use_nvrtc},
        {"cub", use_cub},
#ifdef WITH_CUDNN
        {"cudnn", use_cudnn},
#endif
    };
    auto use = uses.find(count == 2 ? arguments[1] : "");
    if (use == uses.end()) {
        std::puts("this build lacks that library");
        return 77;
    }
    for (size_t round = 0; round < 4; round++) {
        Buffer<float> in(samples(AREA, round));
        Buffer<float> out(samples(AREA, round + 10));
        use->second(in, out);
        out.show();
    }
    return 0;
}
