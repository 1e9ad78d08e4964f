"""Trains on all ranks; in the first attempt the last rank raises, and takes its time to exit."""

import atexit
import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
rank, attempt = dist.get_rank(), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
for step in range(5):
    if (attempt, rank, step) == (0, dist.get_world_size() - 1, 3):
        # Its peers lose their connections, and exit, before it does.
        atexit.register(time.sleep, 600)
        atexit.register(os.closerange, 3, 1000)
        raise ValueError("a bad batch")
    model(torch.ones(2, 4)).sum().backward()
print(f"rank {rank} finished attempt {attempt}")
dist.barrier()
dist.destroy_process_group()
