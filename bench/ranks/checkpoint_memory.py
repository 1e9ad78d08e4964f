"""Saves 1 GiB that differs by rank, again and again, and prints a runner's bytes: its buffers', and the rest."""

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
status = Path(f"/proc/{os.getppid()}/status").read_text()
peak, shared = (int(re.findall(rf"{name}:\s*(\d+) kB", status)[0]) << 10 for name in ("VmHWM", "RssShmem"))
print(ry.group().all_reduce(np.array([shared, peak - shared]), "max").tolist())
