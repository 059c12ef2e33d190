"""The benchmark's rows for PyTorch and CuPy. It is called, and prints, as the workloads program."""

import ctypes
import gc
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


@dataclass
class Work:
    name: str
    steps: int  # in a batch
    step: Callable[[], None]
    result: Callable[[], float]  # waits for the GPU
    empty_own_pool: Callable[[], None]


def resnet(own_pool: bool) -> Work:
    if not own_pool:
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    import torch
    from torch import nn

    def convolution(inputs: int, outputs: int, size: int, stride: int) -> Any:
        layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(layer, nn.BatchNorm2d(outputs))

    # Written out, since torchvision and torch.optim take longer to import than this takes to run.
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    stem = nn.Sequential(convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))
    blocks = nn.ModuleList()
    for inputs, outputs in pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512)):
        stride = outputs // inputs
        first, second = convolution(inputs, outputs, 3, stride), convolution(outputs, outputs, 3, 1)
        shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        blocks.append(nn.ModuleList([nn.Sequential(first, nn.ReLU(True), second), shortcut]))
    head = nn.Linear(512, 1000)
    weights = list(nn.ModuleList([stem, blocks, head]).cuda().parameters())
    images = torch.randn(64, 3, 224, 224, device="cuda")
    labels = torch.arange(64, device="cuda")

    def step() -> None:
        x = stem(images)
        for branch, shortcut in blocks:
            x = branch(x).add_(shortcut(x)).relu_()
        loss = nn.functional.cross_entropy(head(x.mean((2, 3))), labels)
        gradients = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            torch._foreach_add_(weights, gradients, alpha=-0.01)

    def result() -> float:
        return float(head.bias.detach()[:64].sum())

    return Work("PyTorch ResNet-18 step", 6, step, result, torch.cuda.empty_cache)


def expression(own_pool: bool) -> Work:
    import cupy

    if not own_pool:
        cupy.cuda.set_allocator(None)
    x = cupy.linspace(0, 1, 2_000_000)
    total = cupy.zeros(())

    def step() -> None:
        total[...] += (cupy.sqrt(x * x + 1) * cupy.sin(x) - cupy.exp(-x) / 3).sum()

    empty = cupy.get_default_memory_pool().free_all_blocks
    return Work("CuPy expression", 100, step, lambda: float(total), empty)


class Card:
    """Asks the driver itself what is in use, since cupool would count what it keeps as free."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.context = ctypes.c_void_p()
        self.driver.cuCtxGetCurrent(ctypes.byref(self.context))
        libc, pointer = ctypes.CDLL("libdl.so.2"), ctypes.c_void_p
        libc.dlvsym.restype = pointer
        versions = (b"GLIBC_2.2.5", b"GLIBC_2.17")
        found = max(
            libc.dlvsym(pointer(libc._handle), b"dlsym", version) or 0 for version in versions
        )
        dlsym = ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_char_p)(found)
        address = dlsym(self.driver._handle, b"cuMemGetInfo_v2")
        self.get_info = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)(address)

    def in_use(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.driver.cuCtxSetCurrent(self.context)
        if self.get_info(ctypes.byref(free), ctypes.byref(total)) != 0:
            raise SystemExit("cuMemGetInfo failed")
        return total.value - free.value

    def peak_during(self, action: Callable[[], object]) -> int:
        samples, done = [self.in_use()], threading.Event()

        def sample() -> None:
            while not done.wait(0.0001):
                samples.append(self.in_use())

        sampler = threading.Thread(target=sample)
        sampler.start()
        action()
        done.set()
        sampler.join()
        return max(samples)

    def flush(self) -> None:
        """cupool gives everything back for a request that fails."""
        self.driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_size_t()), ctypes.c_size_t(1 << 44))


def time_batch(work: Work, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        work.step()
    work.result()
    return (time.perf_counter() - start) * 1e6 / steps


def measure(work: Work) -> tuple[str, float, str, int]:
    times = [time_batch(work, work.steps) for _ in range(6)]
    checksum = work.result().hex()
    peak = Card().peak_during(lambda: time_batch(work, work.steps // 4))
    return work.name, statistics.median(times[1:]), checksum, peak


def main() -> None:
    group, contender = sys.argv[1:3]
    work = {"pytorch": resnet, "cupy": expression}[group](contender == "own")
    name, microseconds, checksum, peak = measure(work)
    empty_own_pool = work.empty_own_pool
    del work
    gc.collect()
    empty_own_pool()
    card = Card()
    card.flush()
    print(name, microseconds, peak - card.in_use(), checksum, 0, sep="\t")


if __name__ == "__main__":
    main()
