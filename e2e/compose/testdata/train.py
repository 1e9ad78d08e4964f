"""Trains for so many steps, or else slowly until a node has /tmp/finish. Any slip changes the weights."""

import hashlib
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import rankyard as ry

last_step = int(sys.argv[1]) if sys.argv[1:] else None
dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1)))
optimizer = torch.optim.Adam(model.parameters())
checkpoints = ry.Checkpoints({"model": model, "optimizer": optimizer}, every=20, keep=2)


def is_finished(step):
    if last_step:
        return step == last_step
    time.sleep(0.05)
    votes = torch.tensor(int(Path("/tmp/finish").exists()))
    dist.all_reduce(votes)
    return votes > 0


step = checkpoints.resume()
while not is_finished(step):
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    (model(inputs) - inputs.prod(1, keepdim=True)).square().mean().backward()
    optimizer.step()
    checkpoints.step(step := step + 1)
    print("step", step)

print("weights", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest())
dist.destroy_process_group()
