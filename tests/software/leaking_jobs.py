"""Jobs that keep 32 MiB a step, at the line that ends in their name. test_jobs.py runs them."""

import ctypes
import sys

STEPS = 30
FLOATS = 8 << 20
kept = []


def torch_model():
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
    inputs = torch.randn(4096, 1024, device="cuda")

    def train():
        model.zero_grad()
        model(inputs).square().mean().backward()

    return torch, train


def pytorch():
    torch, train = torch_model()
    for _ in range(STEPS):
        train()
        kept.append(torch.randn(FLOATS, device="cuda") * 2)  # pytorch
    torch.cuda.synchronize()
    print(torch.cuda.memory_allocated())


def graph():
    torch, train = torch_model()
    weight, total = torch.ones(1, device="cuda", requires_grad=True), 0
    for _ in range(STEPS):
        train()
        saved = weight.expand(FLOATS).exp()  # graph
        total = total + saved.sum()


def extension():
    _, train = torch_model()
    library = ctypes.CDLL(sys.argv[2])
    for _ in range(STEPS):
        train()
        library.keep_a_tensor(FLOATS)


def filling():
    torch, train = torch_model()
    while True:
        train()
        kept.append(torch.empty(1 << 30, device="cuda"))  # filling


def profiled():
    import torch

    torch.ones(1, device="cuda")
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        kept.append(torch.empty(FLOATS, device="cuda"))
    print(sum(event.self_device_memory_usage for event in profile.key_averages()))


def cupy():
    import cupy as cp

    if sys.argv[2:] == ["off"]:
        cp.cuda.set_allocator(None)
    matrix = cp.ones((1024, 1024), cp.float32)
    for _ in range(STEPS):
        float((matrix @ matrix).sum())
        kept.append(cp.ones(FLOATS, cp.float32))  # cupy
    print(cp.get_default_memory_pool().used_bytes())


def jax():
    import jax.numpy as jnp

    matrix, data = jnp.ones((1024, 1024)), jnp.ones(FLOATS)
    for step in range(STEPS):
        float((matrix @ matrix).sum())
        kept.append(data + step)  # jax


def numba():
    import numpy as np

    # numba-cuda still refers to this name, which NumPy 2.5 has dropped.
    np.row_stack = np.vstack
    from numba import cuda

    @cuda.jit
    def fill(array):
        array[cuda.grid(1)] = 1

    for _ in range(STEPS):
        fill[FLOATS // 256, 256](cuda.device_array(FLOATS, "float32"))
        kept.append(cuda.device_array(FLOATS, "float32"))  # numba
    cuda.synchronize()


globals()[sys.argv[1]]()
