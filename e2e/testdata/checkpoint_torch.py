"""PyTorch's objects in checkpoints. Each phase is a job, on its own number of ranks."""

import os
import random
import sys

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel

import rankyard as ry

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.module = nn.Sequential(nn.Linear(37, 301), nn.BatchNorm1d(301), nn.Dropout(0.2), nn.Linear(301, 37))
        self.tied, self.twin, self.tiny = nn.Linear(37, 37), nn.Linear(37, 37), nn.Linear(37, 1)
        self.twin.weight = self.tied.weight

    def forward(self, x):
        return self.tiny(self.twin(self.tied(self.module(x))))


def build(wrap, seed, optimize=lambda parameters: torch.optim.AdamW(parameters, lr=0.01)):
    torch.manual_seed(seed)
    model = wrap(Net())
    optimizer = optimize(model.parameters())
    for seed_all in (torch.manual_seed, random.seed, np.random.seed):
        seed_all(seed + rank)
    return {
        "padding": "<pad>",
        "model": model,
        "optimizer": optimizer,
        "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5]),
    }


def train(state, checkpoints, steps):
    for step in steps:
        state["optimizer"].zero_grad()
        state["model"](torch.randn(8, 37) * random.random() + np.random.rand()).square().mean().backward()
        state["optimizer"].step()
        state["scheduler"].step()
        checkpoints.step(step)


def whole(tensors):
    return [t.full_tensor() if hasattr(t, "full_tensor") else t.detach().clone() for t in tensors]


def learned(state):
    moments = [state["optimizer"].state[p][key] for p in state["model"].parameters() for key in ("exp_avg", "step")]
    return whole([*state["model"].parameters(), *moments])


def assert_same(a, b):
    torch.testing.assert_close(a, b, rtol=0, atol=0)


def resumes_bit_for_bit(name, wrap, **arguments):
    unbroken = build(wrap, 1, **arguments)
    train(unbroken, checkpoints := ry.Checkpoints(unbroken, name, every=1, overlap=name == "ddp"), range(1, 7))
    checkpoints.wait()
    for step in (1, 3):
        resumed = build(wrap, 2, **arguments)
        checkpoints = ry.Checkpoints(resumed)
        assert checkpoints.load(f"{name}/{step}") == step
        train(resumed, checkpoints, range(step + 1, 7))
        assert_same(whole(resumed["model"].state_dict().values()), whole(unbroken["model"].state_dict().values()))
    return unbroken


def overlap_detects_a_change():
    state = {"w": torch.zeros(1 << 20)}
    checkpoints = ry.Checkpoints(state, "overlap", every=1, overlap=True)
    for step, change in enumerate((lambda w: w[12345].add_(1), lambda w: w.data.add_(1)), 1):
        checkpoints.step(step)
        change(state["w"])
        with pytest.raises(ry.Error, match="'w' was changed before the optimizer's step"):
            checkpoints.wait()
        ry.group().barrier()  # or a slow rank is told of both failures at once
    checkpoints.step(3)
    checkpoints.finish_copy()
    state["w"].zero_()
    assert checkpoints.resume() == 3 and state["w"].sum() == 1 + (1 << 20)


def odd_tensors_come_back():
    def tensors(fill):
        grid = fill * torch.arange(600_000.0).reshape(2, 3, -1, 10)
        return {
            "bf16": grid.bfloat16(),
            "f8": grid.to(torch.float8_e5m2),
            "bool": grid > 5,
            "scalar": grid.sum(),
            "last": grid.contiguous(memory_format=torch.channels_last),
            "conj": (grid * 1j).conj(),
            "one": grid[0, 0, :1, 3],
        }

    for name, memory_bytes in ("staged", None), ("streamed", 0):
        checkpoints = ry.Checkpoints(tensors(rank + 1), name, memory_bytes=memory_bytes)
        checkpoints.save(1)
        checkpoints.state.update(tensors(0))
        checkpoints.resume()
        assert_same(checkpoints.state, tensors(rank + 1))


if sys.argv[1] == "save":
    ddp = resumes_bit_for_bit("ddp", DistributedDataParallel)
    fsdp = resumes_bit_for_bit("fsdp", fully_shard)
    resumes_bit_for_bit(
        "zero", DistributedDataParallel, optimize=lambda p: ZeroRedundancyOptimizer(p, torch.optim.Adam)
    )
    expected = {"ddp": learned(ddp), "fsdp": learned(fsdp)}
    if rank == 0:
        torch.save(expected, "expected.pt")
    overlap_detects_a_change()
    odd_tensors_come_back()
else:
    expected = torch.load("expected.pt")
    for name in ("ddp", "fsdp"):
        for wrap in (fully_shard, lambda net: torch.compile(DistributedDataParallel(net)), lambda net: net):
            state = build(wrap, 3)
            assert ry.Checkpoints(state).load(name) == 6
            assert_same(learned(state), expected[name])
            assert state["scheduler"].milestones == {2: 1, 5: 1} and state["scheduler"].last_epoch == 6
            draws = ry.group().all_gather(np.array([torch.rand(1).item(), random.random(), np.random.rand()]))
            assert len(np.unique(draws)) == draws.size
    with pytest.raises(ry.Error, match=f'"optimizer" differs between the 3 ranks that saved it, .* on {size} ranks'):
        ry.Checkpoints(build(lambda net: net, 3)).load("zero")
    wider = build(lambda net: setattr(net, "tiny", nn.Linear(37, 2)) or net, 3)
    with pytest.raises(ry.Error, match=r'"model/tiny.weight" is float32 of shape \(1, 37\) in the checkpoint'):
        ry.Checkpoints({"model": wider["model"]}).load("ddp")

    ry.Checkpoints({"model": (half := Net().bfloat16())}, "half", read_only=True).load("fsdp")
    assert_same(half.tiny.weight, expected["fsdp"][9].bfloat16())
    ry.Checkpoints({"model": torch.compile(half.eval())}, "half", blocking=True).save(1)
    if rank == 0:
        import safetensors.torch

        assert os.system("rankyard checkpoints export half/1 half.safetensors") == 0
        (exported := Net().bfloat16()).load_state_dict(safetensors.torch.load_file("half.safetensors"))
        assert_same(exported.state_dict(), half.state_dict())
        assert os.system("rankyard checkpoints import half.safetensors imported") == 0
    dist.barrier()
    imported = fully_shard(Net().bfloat16())
    assert ry.Checkpoints({"model": imported}).load("imported") == 0
    assert_same(whole(imported.parameters()), whole(half.parameters()))
dist.destroy_process_group()
print("done")
