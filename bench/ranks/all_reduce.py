"""A rank that times float32 all-reduces through Gloo and through Rankyard, turn about."""

import json
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

import rankyard as ry

REPEATS = {4 << 10: 300, 1 << 20: 100, 64 << 20: 10}
ROUNDS = 3

dist.init_process_group("gloo")
group = ry.group()


def timings(array: Any, barrier: Callable[[], Any], all_reduce: Callable[[], Any]) -> list[float]:
    seconds = []
    for _ in range(REPEATS[array.nbytes] + 2):
        array.fill(group.rank + 1)
        barrier()
        start = time.perf_counter()
        all_reduce()
        seconds.append(time.perf_counter() - start)
    assert (array == group.size * (group.size + 1) / 2).all()
    return seconds[2:]


def through_gloo(size: int) -> list[float]:
    tensor = torch.empty(size // 4)
    return timings(tensor.numpy(), dist.barrier, lambda: dist.all_reduce(tensor))


def through_rankyard(array: Any) -> list[float]:
    return timings(array, group.barrier, lambda: group.all_reduce(array))


def runner_peak_bytes() -> int:
    match = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{os.getppid()}/status").read_text())
    return int(match[1]) << 10 if match else 0


samples: dict[str, list[float]] = {}
for _ in range(ROUNDS):
    for size in REPEATS:
        samples.setdefault(f"gloo {size}", []).extend(through_gloo(size))
        samples.setdefault(f"rankyard {size}", []).extend(through_rankyard(np.empty(size // 4, np.float32)))
group.all_reduce(np.zeros(640 << 18, np.float32))  # ten times the largest, for the runner's memory
peak = runner_peak_bytes()  # before shared arrays, which are the ranks' memory but count as resident in both
shared = ry.empty(64 << 18, np.float32)
samples[f"shared {shared.nbytes}"] = [seconds for _ in range(ROUNDS) for seconds in through_rankyard(shared)]
if group.rank == 0:
    print(json.dumps({"runner bytes": peak} | {name: statistics.median(times) for name, times in samples.items()}))
dist.destroy_process_group()
