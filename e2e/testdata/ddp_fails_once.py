"""Trains on all ranks; in the first attempt the last rank raises, and takes its time to exit."""

import atexit
import contextlib
import os
import socket
import time

import torch
import torch.distributed as dist


def hang_up():
    for descriptor in range(3, 100):
        with contextlib.suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as connection:
            connection.getpeername()  # raises for a listener
            connection.shutdown(socket.SHUT_RDWR)


dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
rank, attempt = dist.get_rank(), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
for step in range(5):
    if (attempt, rank, step) == (0, dist.get_world_size() - 1, 3):
        # Its peers lose their connections, and exit, before it does.
        atexit.register(time.sleep, 600)
        atexit.register(hang_up)
        raise ValueError("a bad batch")
    model(torch.ones(2, 4)).sum().backward()
print(f"rank {rank} finished attempt {attempt}")
dist.barrier()
dist.destroy_process_group()
