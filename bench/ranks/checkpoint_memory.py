"""Saves 1 GiB that differs by rank, again and again, and prints the most bytes that a runner holds."""

import os
import re
from pathlib import Path

import numpy as np

import rankyard as ry

state = {f"layer{i}": np.full(4 << 20, ry.rank(), np.float32) for i in range(64)}
checkpoints = ry.Checkpoints(state, every=1, keep=1)
for step in range(1, 6):
    checkpoints.step(step)
checkpoints.wait()
peak = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{os.getppid()}/status").read_text())[0]
print(ry.group().all_reduce(np.array(int(peak) << 10), "max"))
