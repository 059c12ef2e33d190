"""A training loop that leaks 32 MiB of GPU memory in each step. To find the line:

cupool run --trace job.trace python leaking_job.py
cupool report job.trace
"""

import cupool
import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(
    nn.Linear(1024, 8192), nn.ReLU(), nn.Linear(8192, 8192), nn.ReLU(), nn.Linear(8192, 1024)
).cuda()
optimizer = torch.optim.Adam(model.parameters())
predictions = []  # for metrics; they should have gone to the host, with .cpu()

for step in range(1, 31):
    inputs = torch.randn(8192, 1024, device="cuda")
    logits = model(inputs)
    loss = nn.functional.cross_entropy(logits, inputs.argmax(dim=1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    predictions.append(logits.detach().softmax(dim=1))
    cupool.mark("step")  # optional: the report then gives the leak per step
    if step % 10 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
