"""What a program does with the driver by itself."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
current_device = 0


def use_device(device):
    global current_device
    current_device, context = device, ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
    assert cuda.cuCtxSetCurrent(context) == 0


def devices_in_use():
    count, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    assert cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
    return [
        device
        for device in range(count.value)
        if cuda.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active)) == 0
        and active.value
    ]


def allocate(size, function="cuMemAlloc_v2", *more):
    pointer = ctypes.c_uint64()
    assert cuda[function](ctypes.byref(pointer), ctypes.c_size_t(size), *more) == 0
    return pointer


def free(pointer):
    assert cuda.cuMemFree_v2(pointer) == 0


def new_stream():
    stream = ctypes.c_void_p()
    assert cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
    return stream
