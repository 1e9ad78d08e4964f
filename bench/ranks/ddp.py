"""A plain DistributedDataParallel script, which says when it has made its first step."""

import itertools
import os
import time
from pathlib import Path

import torch

torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.Adam(model.parameters())
for step in itertools.count():
    model(torch.randn(8, 64)).sum().backward()
    optimizer.step()
    if step == 0:
        with Path("ready").open("a") as ready:
            print(time.time(), os.getpid(), file=ready)
    time.sleep(0.02)
