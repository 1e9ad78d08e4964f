"""Has Ray Data shuffle RECORDS for ROUNDS and one to warm up, and prints the median seconds."""

import os
import statistics
import sys
import time

import numpy as np
import pyarrow
import ray

BLOCKS = 8

total, rounds = map(int, sys.argv[1:])
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
ray.init(include_dashboard=False, _node_ip_address="127.0.0.1", logging_level="ERROR", log_to_driver=False)
ray.data.DataContext.get_current().enable_progress_bars = False
each, random = total // BLOCKS, np.random.default_rng(0)
offsets = pyarrow.py_buffer(np.arange(each + 1, dtype=np.int32) * 100)
columns = [
    pyarrow.Array.from_buffers(pyarrow.binary(), each, [None, offsets, pyarrow.py_buffer(random.bytes(100 * each))])
    for _ in range(BLOCKS)
]
data = ray.data.from_arrow([pyarrow.table({"record": column}) for column in columns]).materialize()
seconds = []
for seed in range(rounds + 1):
    start = time.perf_counter()
    assert data.random_shuffle(seed=seed).materialize().count() == total
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds[1:]))
