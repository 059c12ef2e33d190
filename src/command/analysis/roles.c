#include "command/analysis/roles.h"

#include <fnmatch.h>
#include <stddef.h>
#include <string.h>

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

/* By the first part of a path within a folder of installed packages. */
static const struct rule by_package[] = {
    {ROLE_FRAMEWORK,
     ANY_OF("torch/*", "functorch/*", "triton/*", "cupy/*", "cupyx/*", "cupy_backends/*", "jax/*",
            "jaxlib/*", "jax_plugins/*", "numba/*", "numba_cuda/*", "llvmlite/*", "numpy/*",
            "scipy/*", "tensorflow/*", "keras/*", "paddle/*", "cuda/*", "nvidia/*", "pycuda/*",
            "rmm/*", "cudf/*", "pylibcudf/*", "warp/*")},
    {0},
};

/* The caches of torch.compile, whose files are named by 51 letters of a hash, and of Triton. */
#define GENERATED_FILES                                                                    \
    "*/torchinductor_*/*", "*/?\?/c???????????????????????????????????????????????????.*", \
        "*/.triton/*"

/* For files outside the folders of installed packages. */
static const struct rule by_python_file[] = {
    {ROLE_STRING, ANY_OF("<string>")},
    {ROLE_PROGRAM, ANY_OF("<stdin*>", "<console>", "<python-input-*>", "<ipython-input-*>",
                          "<cell*>", "<command-*>", "<timed *>")},
    {ROLE_GLUE,
     ANY_OF("", "<*", "*/lib/python3.[0-9]*/*", "*/lib64/python3.[0-9]*/*", "*/python3[0-9]*.zip/*",
            "fx_generated_*", "*/__autograph_generated_*", GENERATED_FILES)},
    {0},
};

static const struct rule by_native_path[] = {
    {ROLE_GLUE, ANY_OF("*site-packages/*", "*dist-packages/*", "*/lib/python3.[0-9]*/*",
                       "*/lib64/python3.[0-9]*/*", "/lib/*", "/lib64/*", "/usr/lib/*",
                       "/usr/lib64/*", "/usr/include/*", "*/libtorch*.so", GENERATED_FILES)},
    {0},
};

static const struct rule by_interpreters_folder[] = {
    {ROLE_INTERPRETER, ANY_OF("*Objects/*", "*Python/*", "*Modules/*", "*Include/*")},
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

/* NULL for a file that isn't installed. */
static const char *path_within_packages(const char *file)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        const char *found = strstr(file, folders[i]);
        if (found)
            return found + strlen(folders[i]);
    }
    return NULL;
}

enum role roles_of_python_file(const char *file)
{
    const char *installed = path_within_packages(file);
    if (!installed)
        return match(by_python_file, file);
    return match(by_package, installed) == ROLE_FRAMEWORK ? ROLE_FRAMEWORK : ROLE_PACKAGE;
}

bool roles_may_be_launcher(const char *function, const char *file, uint64_t line)
{
    /* The longest, which setuptools writes, has 33 lines. */
    enum { MOST_LINES = 40 };
    const char *name = strrchr(file, '/');
    return name && name - file >= 4 && strncmp(name - 4, "/bin", 4) == 0 &&
           fnmatch("*.py", name, 0) != 0 && line <= MOST_LINES && strcmp(function, "<module>") == 0;
}

bool roles_is_installed_line(const char *module_path, const char *location)
{
    return match(by_native_path, module_path) != ROLE_PROGRAM ||
           match(by_native_path, location) != ROLE_PROGRAM;
}

bool roles_is_interpreters_line(const char *location)
{
    return match(by_interpreters_folder, location) == ROLE_INTERPRETER;
}
