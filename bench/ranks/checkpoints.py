"""Saves and restores 1 GiB in each of several ways, turn by turn, and prints the median seconds as JSON."""

import collections
import contextlib
import json
import os
import shutil
import statistics
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.distributed.checkpoint import state_dict_loader, state_dict_saver

import rankyard as ry

ROUNDS = 5

warnings.simplefilter("ignore")  # DCP tells that it runs in one process
scratch = Path(sys.argv[1])
state = {f"layer{i}": torch.randn(4 << 20) for i in range(64)}
spare = {name: torch.zeros_like(tensor) for name, tensor in state.items()}
times: dict[str, list[float]] = collections.defaultdict(list)


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[name].append(time.perf_counter() - start)


@contextlib.contextmanager
def synced_file() -> Iterator[Any]:
    with (scratch / "peer/file").open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def peers() -> None:
    (scratch / "peer").mkdir()
    with timed("write"), synced_file() as file:
        for tensor in state.values():
            file.write(tensor.numpy().data)
    (scratch / "peer/file").unlink()
    with timed("torch.save"), synced_file() as file:
        torch.save(state, file)
    with timed("dcp.async_save"):
        pending: Any = state_dict_saver.async_save(dict(state), checkpoint_id=scratch / "peer/async")
    pending.result()
    with timed("dcp.save"):
        state_dict_saver.save(dict(state), checkpoint_id=scratch / "peer/dcp")
    with timed("dcp.load"):
        state_dict_loader.load(spare, checkpoint_id=scratch / "peer/dcp")
    shutil.rmtree(scratch / "peer")
    os.sync()


plain = ry.Checkpoints(state, scratch / "saved", every=1)
overlapping = ry.Checkpoints(state, scratch / "saved", every=1, overlap=True)
reader = ry.Checkpoints(spare, scratch / "saved", read_only=True)
for step in range(1, 2 * ROUNDS + 3, 2):
    peers()
    with timed("copy"):
        for name, tensor in state.items():
            spare[name].copy_(tensor)
    with timed("durable"):
        with timed("blocked"):
            plain.step(step)
        plain.wait()
    with timed("memory"):
        assert plain.resume() == step
    with timed("storage"):
        assert reader.resume() == step
    with timed("overlap"):
        overlapping.step(step + 1)
    overlapping.wait()
    for saved in (step, step + 1):
        shutil.rmtree(scratch / f"saved/{saved}")
    os.sync()
print(json.dumps({name: statistics.median(seconds[1:]) for name, seconds in times.items()}))  # the first warms up
