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
    import torchvision

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(64, 3, 224, 224, device="cuda")
    labels = torch.arange(64, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    def result() -> float:
        return float(model.fc.bias.detach()[:64].sum())

    return Work("PyTorch ResNet-18 step", 8, step, result, torch.cuda.empty_cache)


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
        libc, pointer = ctypes.CDLL(None), ctypes.c_void_p
        libc.dlvsym.restype = pointer
        versions = (b"GLIBC_2.2.5", b"GLIBC_2.17")
        found = max(libc.dlvsym(None, b"dlsym", version) or 0 for version in versions)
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
            while not done.is_set():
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
