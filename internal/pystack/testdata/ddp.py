"""Two ranks on Gloo. Before each way of waiting, rank 1 is held up until it is given a line."""

import sys

import torch
import torch.distributed as dist

rank, store = int(sys.argv[1]), sys.argv[2]


def stage(name):
    print(name, flush=True)
    if rank == 1:
        input()


def init():
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)


def backward():
    model(torch.ones(4)).sum().backward()


def all_reduce():
    dist.all_reduce(torch.ones(4))


def work():
    dist.all_reduce(torch.ones(4), async_op=True).wait()


def recv():
    (dist.send if rank else dist.recv)(torch.ones(4), 1 - rank)


def barrier():
    dist.barrier()


class Slow:
    def __reduce__(self):
        print("save", flush=True)
        input()


stage("init")
init()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
for wait in (backward, all_reduce, work, recv, barrier):
    stage(wait.__name__)
    wait()
torch.save(Slow(), f"{store}.{rank}")
