"""Counts steps with Checkpoints until a file named finish appears, and notes each attempt's start."""

import os
import time
from pathlib import Path

import numpy as np

import rankyard as ry

state = {"total": 0}
checkpoints = ry.Checkpoints(state)
step = checkpoints.resume()
if ry.rank() == 0:
    with Path("starts").open("a") as starts:
        print(ry.world_size(), os.environ["RANKYARD_NODE"], step, file=starts)
while not ry.group().all_gather(np.array([Path("finish").exists()])).any():
    step += 1
    state["total"] += step
    if ry.rank() == 0:
        Path("step").write_text(f"{step}\n")
    checkpoints.step(step)
    time.sleep(0.02)
assert state["total"] == step * (step + 1) // 2
