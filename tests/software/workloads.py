"""Python programs for test_software.py. Each prints results that are the same on every run."""

import hashlib
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"


def show(array):
    print(hashlib.sha256(array.tobytes()).hexdigest()[:16], flush=True)


def seeded_torch():
    import torch

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    return torch


def torch_training():
    torch = seeded_torch()
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 64, 3, stride=2),
        nn.ReLU(), nn.Flatten(), nn.Linear(64 * 14 * 14, 10),
    ).cuda()  # fmt: skip
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(20):
        batch = 16 + 8 * (step % 3)
        images, targets = torch.randn(batch, 3, 32, 32).cuda(), torch.randn(batch, 10).cuda()
        optimizer.zero_grad()
        nn.functional.mse_loss(model(images), targets).backward()
        optimizer.step()
        if step % 5 == 4:
            torch.cuda.empty_cache()
    show(torch.cat([p.detach().flatten() for p in model.parameters()]).cpu().numpy())


def torch_loader():
    torch = seeded_torch()
    total = torch.zeros(4096, device="cuda")
    rows = torch.utils.data.TensorDataset(torch.randn(512, 4096))
    loader = torch.utils.data.DataLoader(rows, batch_size=32, num_workers=2, pin_memory=True)
    for _ in range(2):
        for (batch,) in loader:
            assert batch.is_pinned()
            total += batch.cuda(non_blocking=True).sum(0)
    show(total.cpu().numpy())


def torch_graphs():
    torch = seeded_torch()
    weights, inputs = torch.randn(512, 512).cuda(), torch.zeros(512, 512).cuda()
    (inputs @ weights).sum().item()
    for mode in ("global", "thread_local", "relaxed"):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode=mode):
            outputs = (inputs @ weights).relu() @ weights
        for _ in range(2):
            inputs.copy_(torch.randn(512, 512))
            graph.replay()
            show(outputs.cpu().numpy())
        del graph, outputs
        torch.empty(1 << 23, device="cuda")


def double_shared_tensors(inbox, outbox):
    for _ in range(3):
        tensor = inbox.get()
        total = tensor.mul_(2).sum().item()
        del tensor
        outbox.put(total)


def torch_sharing():
    torch = seeded_torch()
    context = torch.multiprocessing.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    child = context.Process(target=double_shared_tensors, args=(inbox, outbox))
    child.start()
    for _ in range(3):
        torch.empty(3 << 20, device="cuda")
        torch.cuda.empty_cache()
        tensor = torch.randn(3 << 20).cuda()
        inbox.put(tensor)
        print(outbox.get())
        show(tensor.cpu().numpy())
        del tensor
        torch.cuda.ipc_collect()
        torch.cuda.empty_cache()
    child.join()


def torch_nccl():
    torch = seeded_torch()
    group = torch.distributed
    group.init_process_group("nccl", store=group.HashStore(), rank=0, world_size=1)
    for _ in range(3):
        tensor = torch.randn(1 << 20).cuda()
        gathered = torch.empty_like(tensor)
        group.all_reduce(tensor)
        group.all_gather_into_tensor(gathered, tensor)
        show(gathered.cpu().numpy())
    group.destroy_process_group()


def cupy_without_its_pools():
    import cupy

    cupy.cuda.set_allocator(None)
    cupy.cuda.set_pinned_memory_allocator(None)
    for step in range(20):
        values = cupy.arange(1 << 20, dtype=cupy.float64) * (step + 1) % 1009
        result = cupy.sort(cupy.sqrt(values) + cupy.fft.fft(values).real)
    show(result.get())


def jax_sorting():
    import jax

    assert jax.default_backend() == "gpu"
    step = jax.jit(lambda values: jax.numpy.sort((values * 31 + 7) % 10007))
    values = jax.numpy.arange(1 << 18)
    for _ in range(10):
        values = step(values).block_until_ready()
    show(jax.device_get(values))


def numba_kernels():
    import numpy
    from numba import cuda

    # numba-cuda still refers to this name, which NumPy 2.5 has dropped.
    numpy.row_stack = numpy.vstack

    @cuda.jit
    def add(left, right, out):
        i = cuda.grid(1)
        out[i] = left[i] + right[i]

    size = 1 << 18
    for step in range(30):
        managed, pinned = cuda.managed_array(size), cuda.pinned_array(size)
        managed[:], pinned[:] = numpy.arange(size), step
        out = cuda.device_array(size)
        add[size // 256, 256](managed, cuda.to_device(pinned), out)
        result = out.copy_to_host()
    show(result)


def mpi_exchange():
    """Through device buffers if this MPI takes them, else through pinned ones."""
    import cupy
    import cupyx
    from mpi4py import MPI

    cupy.cuda.set_allocator(None)
    cupy.cuda.set_pinned_memory_allocator(None)
    world = MPI.COMM_WORLD
    empty = cupy.empty if os.environ.get("MPI_TAKES_DEVICE_BUFFERS") else cupyx.empty_pinned
    total = 0
    for step in range(20):
        size = (1 << 18) + 1000 * (step % 4)
        values = cupy.arange(size, dtype=cupy.float64) * (world.rank + 1) + step
        sent, received = empty(size), empty(size)
        sent[:] = values if empty is cupy.empty else values.get()
        cupy.cuda.runtime.deviceSynchronize()
        world.Sendrecv(sent, 1 - world.rank, recvbuf=received, source=1 - world.rank)
        total += float(cupy.asarray(received).sum())
    totals = world.gather(total)
    if world.rank == 0:
        print(totals)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
