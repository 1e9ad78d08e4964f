"""Trains for ever, saving with Checkpoints or torch.save. Rank 0 keeps its latest step in the file named step."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

SAVE_EVERY = 10
GPU_SECONDS = 0.08  # a sleep stands in for a GPU's part of a step

torch.distributed.init_process_group("gloo")
is_first = torch.distributed.get_rank() == 0
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512))
optimizer = torch.optim.Adam(model.parameters())


def resume_with_rankyard() -> tuple[int, Callable[[int], object]]:
    import rankyard as ry

    checkpoints = ry.Checkpoints({"model": model, "optimizer": optimizer}, "saved", every=SAVE_EVERY, keep=2)
    return checkpoints.resume(), checkpoints.step


def resume_with_torch() -> tuple[int, Callable[[int], object]]:
    def save(step: int) -> None:
        if is_first and step % SAVE_EVERY == 0:
            torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, "saving")
            Path("saving").replace("saved")

    if not Path("saved").exists():
        return 0, save
    state = torch.load("saved")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["step"], save


step, finish_step = resume_with_rankyard() if sys.argv[1] == "rankyard" else resume_with_torch()
with Path("ready").open("a") as ready:
    print(time.time(), os.getpid(), file=ready)
while True:
    optimizer.zero_grad()
    model(torch.randn(8, 512)).square().mean().backward()
    time.sleep(GPU_SECONDS)
    optimizer.step()
    finish_step(step := step + 1)
    if is_first:
        Path("stepping").write_text(str(step))
        Path("stepping").replace("step")
