"""Two ranks send to each other by each means that the runners have, and print the median seconds as JSON."""

import itertools
import json
import operator
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import rankyard as ry
from rankyard import rpc

MIB, RECORDS, ROWS, BATCH = 1 << 20, 1_000_000, 200_000, 10_000

group, random = ry.group(), np.random.default_rng(ry.rank())
medians: dict[str, float] = {}


def timed(work: str, repeats: int, once: Callable[[], object], *, together: bool = True) -> None:
    seconds = []
    for _ in range(repeats + 2 if together or group.rank == 0 else 0):
        if together:
            group.barrier()
        start = time.perf_counter()
        once()
        seconds.append(time.perf_counter() - start)
    if group.rank == 0:
        medians[work] = statistics.median(seconds[2:])  # the first warm up
    group.barrier()


for name, size, repeats in ("4 KiB", 4 << 10, 1000), ("1 MiB", MIB, 200), ("64 MiB", 64 * MIB, 10):
    timed(f"All-reduce, {name}", repeats, partial(group.all_reduce, np.zeros(size // 4, np.float32)))

rpc.init_rpc(f"worker{group.rank}")
timed("Remote call, round trip", 2000, partial(rpc.rpc_sync, "worker1", operator.add, (1, 2)), together=False)
rpc.shutdown()

each = RECORDS // group.size
records = ry.Records(random.integers(0, 256, 100 * each, np.uint8), np.arange(each + 1) * 100)
timed("Shuffle of a million records of 100 bytes", 5, partial(ry.shuffle, records))

table = ry.DistTensor((ROWS, 128), np.float32, init_func=np.ones, partition=[0, 0, ROWS])
ids = random.integers(0, ROWS, BATCH)
timed("Reading 10,000 rows of 512 bytes from another node", 100, lambda: table[ids], together=False)

checkpoints = ry.Checkpoints({"own": random.integers(0, 256, 128 * MIB, np.uint8)}, memory_every=1)
steps = itertools.count(1)


def save() -> None:
    assert checkpoints.step(next(steps))
    checkpoints.wait()


timed("Saving 128 MiB on each node, until the other has a copy", 5, save)
if group.rank == 0:
    print(json.dumps(medians))
