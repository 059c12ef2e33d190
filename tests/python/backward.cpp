// Stands in for PyTorch's autograd thread, with its names, and is built without line numbers.
#include <cuda.h>
#include <pthread.h>

#include <thread>

namespace at::native {
void mm(size_t size)
{
    CUdeviceptr block;
    cuMemAlloc(&block, size);
}
}

namespace torch::autograd::generated {
struct MmBackward0 {
    static void apply()
    {
        at::native::mm(4 << 20);
        at::native::mm(4 << 20);
    }
};
}

void run_backward_pass()
{
    CUcontext context;
    cuCtxGetCurrent(&context);
    std::thread([context] {
        pthread_setname_np(pthread_self(), "pt_autograd_0");
        cuCtxSetCurrent(context);
        torch::autograd::generated::MmBackward0::apply();
        at::native::mm(6 << 20);
    }).join();
}
