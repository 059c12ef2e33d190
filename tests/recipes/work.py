"""What launched.c does, for Python. PyTorch's CPU build never calls the driver, so this does."""

import ctypes

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")


def allocate(size):
    block = ctypes.c_uint64()
    status = cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(size))
    return None if status else block


def work(share):
    context = ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    cuda.cuCtxSetCurrent(context)
    for _ in range(10 * share):
        assert cuda.cuMemFree_v2(allocate(MIB)) == 0
    assert allocate(share * MIB)
