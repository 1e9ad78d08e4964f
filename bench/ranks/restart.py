"""Saves 1 GiB to memory and fails, then prints the median seconds that its next attempts take to get it back."""

import json
import statistics
import sys
import time
from pathlib import Path

import torch

import rankyard as ry

RESTARTS = 3

record = Path(sys.argv[1], "restarts")
state = {f"layer{i}": torch.ones(4 << 20) for i in range(64)}
checkpoints = ry.Checkpoints(state, memory_every=1)
start = time.perf_counter()
step = checkpoints.resume()
seconds = time.perf_counter() - start
assert step == ry.attempt()
if step:
    with record.open("a") as file:
        print(seconds, file=file)
if step < RESTARTS:
    checkpoints.step(step + 1)
    checkpoints.wait()
    sys.exit(1)
print(json.dumps(statistics.median(map(float, record.read_text().split()))))
