"""Trains on every core, in turns alone and beside a throttled shuffle of RECORDS, and prints steps a second as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

import rankyard as ry

RATE = 20e6

torch.set_num_threads(1)
group = ry.group()
each = int(sys.argv[1]) // group.size // 4
records = ry.Records(np.random.default_rng(0).integers(0, 256, 100 * each, np.uint8), np.arange(each + 1) * 100)
model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512))
optimizer, batch = torch.optim.SGD(model.parameters(), lr=1e-4), torch.randn(128, 512)


def train(done: Callable[[float], bool]) -> tuple[float, float]:
    """Returns the ranks' mean steps a second, and the seconds."""
    group.barrier()
    steps, start = 0, time.perf_counter()
    while not done(elapsed := time.perf_counter() - start):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        steps += 1
    return float(group.all_reduce(np.array(steps / elapsed), "avg")), elapsed


def train_beside_a_shuffle() -> tuple[float, float]:
    # The setting counts 12 more bytes for each record, and ordering takes a quarter as long again.
    pending = ry.shuffle(records, async_op=True, background_bytes_per_s=RATE * 1.12 * 1.25)
    return train(lambda _: pending.done())


turns = [(train(lambda elapsed: elapsed > 3)[0], *train_beside_a_shuffle()) for _ in range(6)][1:]
alone, beside, seconds = map(statistics.median, zip(*turns, strict=True))
print(json.dumps({"alone": alone, "beside": beside, "rate": 100 * each / seconds}))
