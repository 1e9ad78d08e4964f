"""Rank 1 vanishes in the middle of training, and rank 0 says what each kind of call then raises."""

import os

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

import rankyard.torch  # noqa: F401

dist.init_process_group("rankyard")
x = torch.ones(2, 4)
ddp = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
fsdp = fully_shard(torch.nn.Linear(4, 4), mesh=DeviceMesh.from_group(dist.new_group(), "cpu"))
ddp(x).sum().backward()
calls = {
    "DDP": ddp(x).sum().backward,
    "FSDP": fsdp(x).sum().backward,
    "blocking": lambda: dist.all_reduce(x),
    "async": lambda: dist.all_reduce(x, async_op=True).wait(),
    "recv": lambda: dist.recv(x, 1),
}
dist.barrier()
if dist.get_rank() == 1:
    os._exit(0)  # a failure would have the job stop rank 0
for name, call in calls.items():
    try:
        call()
    except Exception as error:
        print(name, type(error).__name__)
