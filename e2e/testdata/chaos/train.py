"""Trains on records.txt, so that any slip in the data, the optimizer or the random state changes the weights.

Each rank keeps a file in the signals folder up to date, under its node's name.
"""

import argparse
import hashlib
import json
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import rankyard as ry

parser = argparse.ArgumentParser()
parser.add_argument("signals", type=Path)
parser.add_argument("--epochs", type=int, help="by default it goes on slowly, until the signal finish")
args = parser.parse_args()

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Dropout(), nn.Linear(64, 1)))
optimizer = torch.optim.Adam(model.parameters())
data = ry.Dataset("records.txt", batch_size=8, seed=1, with_ids=True)
# The tally is part of the state, so steps that a failure undoes do not count.
seen = torch.zeros(data.records, dtype=torch.int32)
state = {"model": model, "optimizer": optimizer, "data": data, "seen": seen, "exact_epochs": 0}

began = time.monotonic()
checkpoints = ry.Checkpoints(state, every=25, memory_every=2, keep=2)
step = checkpoints.resume()
position = {"attempt": ry.attempt(), "ranks": dist.get_world_size(), "pid": os.getpid(), "resumed": step}
position["resuming"] = time.monotonic() - began


def summed(tensor):
    dist.all_reduce(tensor)
    return tensor


def is_finished():
    if args.epochs:
        return data.epoch == args.epochs
    return summed(torch.tensor(int((args.signals / "finish").exists()))) > 0


def train(batch):
    inputs = torch.tensor([list(hashlib.sha256(record).digest()[:8]) for _, record in batch]).reshape(-1, 8) / 255
    optimizer.zero_grad()
    (model(inputs) - inputs.prod(1, keepdim=True)).square().sum().backward()
    optimizer.step()
    ids = torch.tensor([number for number, _ in batch], dtype=torch.int64)
    seen.add_(summed(ids.bincount(minlength=len(seen))))


def tell():
    draft = args.signals / f".{os.getpid()}"
    draft.write_text(json.dumps(position | {"step": step}))
    draft.replace(args.signals / os.environ["RANKYARD_NODE"])


while not is_finished():
    for batch in data:
        train(batch)
        checkpoints.step(step := step + 1)
        print(f"step {step}")
        if not args.epochs:
            tell()
            time.sleep(0.05)
    state["exact_epochs"] += bool((seen == 1).all())
    seen.zero_()

weights = hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
print(json.dumps({"steps": step, "epochs": data.epoch, "exact": state["exact_epochs"], "weights": weights}))
dist.destroy_process_group()
