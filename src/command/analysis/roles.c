#include "command/analysis/roles.h"

#include <fnmatch.h>
#include <stddef.h>

/* Shell patterns. The first rule that matches decides. */
struct rule {
    enum role role;
    const char *const *patterns;
};

#define ANY_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct rule by_module[] = {
    {ROLE_RUNTIME, ANY_OF("libcuda.so*", "libcudart[.-]*")},
    {ROLE_LIBRARY, ANY_OF("libcublas*", "libcudnn*", "libcufft*", "libcusolver*", "libcusparse*",
                          "libcurand*", "libcutensor*", "libcudss*", "libcufile*", "libnccl*",
                          "libnpp*", "libnvjpeg*", "libnvshmem*", "libnvinfer*", "librmm.so*")},
    /* The extension modules of CuPy and cuda-python go by name, since their wheels have few
     * symbols. */
    {ROLE_RUNTIME,
     ANY_OF("runtime.cpython-*", "driver.cpython-*", "cyruntime.cpython-*", "cydriver.cpython-*")},
    {ROLE_LIBRARY, ANY_OF("memory.cpython-*", "pinned_memory.cpython-*")},
    {ROLE_INTERPRETER, ANY_OF("python", "python[23]", "python[23].[0-9]*", "libpython[23]*",
                              "_ctypes.*", "libffi[.-]*")},
    {ROLE_GLUE,
     ANY_OF("libc.so*", "libc-2.*", "libpthread[.-]*", "ld-linux*", "ld-2.*", "libstdc++.so*",
            "libgomp[.-]*", "libc10.so", "libc10_cuda.so", "libcupool.so*", "libcupool-api.so*")},
    {0},
};

static const struct rule by_function[] = {
    /* The static runtime, and the overloads that cuda_runtime.h compiles into the program. */
    {ROLE_RUNTIME, ANY_OF("libcudart_static_*", "__cudart[0-9]*", "cudart::*", "cudaMalloc",
                          "cudaMalloc<*", "cudaMallocHost", "cudaMallocHost<*",
                          "cudaMallocManaged<*", "cudaMallocPitch<*", "cudaMallocAsync",
                          "cudaMallocAsync<*", "cudaMallocFromPoolAsync<*", "cudaHostAlloc<*")},
    {ROLE_LIBRARY, ANY_OF("thrust::*", "cub::*", "cuda::std::*", "cuda::mr::*", "cuda::__[0-9]*",
                          "cuda::experimental::*", "rmm::*", "libcu*_static_[0-9a-f]*",
                          "__pyx_*cupy_4cuda_*memory_*", "__pyx_*cupy_*ndarray_base_*_init*",
                          "__pyx_*cupy_*ndarray_base__init*", "__pyx_*cupy_*ndarray_*__new__",
                          "__pyx_*cupy_*__ndarray_init")},
    {ROLE_INTERPRETER, ANY_OF("_Py*", "Py_*", "PyObject_*", "PyEval_*", "__Pyx_*")},
    {ROLE_GLUE, ANY_OF("_start", "__libc_start*", "std::*", "__gnu_cxx::*", "pybind11::*",
                       "execute_native_thread_routine")},
    /* PyTorch, from its allocator up to the operator that wants a tensor. */
    {ROLE_GLUE, ANY_OF("c10::*", "at::detail::*", "at::_ops::*", "at::redispatch::*", "at::empty*",
                       "at::native::empty*", "at::native::new_empty*", "at::native::*resize_*",
                       "at::meta::resize_*", "at::cuda::empty*", "at::cuda::*HostAllocator*",
                       "at::CachingHostAllocator*", "at::TensorIterator*", "at::Tensor::*",
                       "at::TensorBase::*", "at::create_out", "at::resize_out",
                       "at::*::set_output*", "at::*wrapper_*_empty*", "at::*wrapper_*_resize_*",
                       "torch::autograd::VariableType::*", "torch::ADInplaceOrView::*")},
    /* PyTorch's backward pass. Engine::evaluate_function is left out, so that it becomes the
     * site. */
    {ROLE_GLUE, ANY_OF("torch::autograd::Engine::thread_*", "torch::autograd::Engine::execute*",
                       "torch::autograd::python::*", "torch::autograd::Node::operator()",
                       "torch::autograd::generated::*_apply_functional",
                       "torch::autograd::TypeError_to_NotImplemented_*", "at::autocast::*")},
    {0},
};

/* Only the headers' own folders count, since a program may well live in one named thrust. */
static const struct rule by_file[] = {
    {ROLE_RUNTIME, ANY_OF("*/cuda_runtime.h")},
    {ROLE_LIBRARY,
     ANY_OF("*/include/cccl/*", "*/include/thrust/*", "*/thrust/detail/*", "*/thrust/system/*",
            "*/include/cub/*", "*/include/cuda/std/*", "*/include/cuda/__*", "*/include/rmm/*")},
    {ROLE_GLUE, ANY_OF("*/include/c++/*", "*/include/c10/*", "*/include/ATen/*")},
    {0},
};

static const struct rule by_entry_point[] = {
    {ROLE_RUNTIME, ANY_OF("cuda[A-Z]*")},
    {ROLE_LIBRARY, ANY_OF("cublas[A-Z]*", "cudnn[A-Z]*", "cufft[A-Z]*", "cusolver[A-Z]*",
                          "cusparse[A-Z]*", "curand[A-Z]*", "cutensor[A-Z]*", "nccl[A-Z]*")},
    {0},
};

static enum role match(const struct rule *rule, const char *text)
{
    for (; text && rule->patterns; rule++)
        for (const char *const *pattern = rule->patterns; *pattern; pattern++)
            if (fnmatch(*pattern, text, 0) == 0)
                return rule->role;
    return ROLE_PROGRAM;
}

enum role roles_of_frame(const char *module, const char *function, const char *file)
{
    enum role role = match(by_module, module);
    if (role == ROLE_PROGRAM)
        role = match(by_function, function);
    return role == ROLE_PROGRAM ? match(by_file, file) : role;
}

enum role roles_of_entry_point(const char *symbol)
{
    return match(by_entry_point, symbol);
}
