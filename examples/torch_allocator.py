"""PyTorch with its device memory from cupool. It needs no preload."""

import cupool
import torch

pools = cupool.use_with_pytorch()  # before the first tensor on the GPU

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
optimizer = torch.optim.Adam(model.cuda().parameters())
loader = torch.cuda.Stream()
for step in range(200):
    with torch.cuda.stream(loader):
        batch = torch.randn(512, 64, device="cuda")
    torch.cuda.current_stream().wait_stream(loader)
    batch.record_stream(torch.cuda.current_stream())

    loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 49:
        print(f"loss: {loss.item():.6f}")

stats = pools.device_stats()
print(f"device: {stats.hits} hits in {stats.allocations}")
