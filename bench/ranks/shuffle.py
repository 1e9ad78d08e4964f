"""Shuffles RECORDS for ROUNDS and one to warm up, within any MEMORY_BYTES, and prints medians as JSON."""

import json
import os
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import rankyard as ry

total, rounds, *budget = map(int, sys.argv[1:])
group, runner = ry.group(), Path(f"/proc/{os.getppid()}")
each = total // group.size
records = ry.Records(
    np.resize(np.random.default_rng(group.rank).integers(0, 256, 10**7, np.uint8), 100 * each),
    np.arange(each + 1) * 100,
)


def processor_seconds() -> float:
    """Of all ranks and runners."""
    user, system = (runner / "stat").read_text().rpartition(")")[2].split()[11:13]
    return float(group.all_reduce(np.array(time.process_time() + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"))))


seconds, processor = [], []
for seed in range(rounds + 1):
    spent, start = processor_seconds(), time.perf_counter()
    share = ry.shuffle(records, seed=seed, memory_bytes=budget[0] if budget else None)
    group.barrier()
    seconds.append(time.perf_counter() - start)
    processor.append((processor_seconds() - spent) / total)
    assert len(share) == each
    del share
peak = group.all_reduce(np.array(int(re.findall(r"VmHWM:\s*(\d+)", (runner / "status").read_text())[0]) << 10), "max")
print(
    json.dumps(
        {
            "seconds": statistics.median(seconds[1:]),
            "processor": statistics.median(processor[1:]),
            "runner bytes": int(peak),
        }
    )
)
