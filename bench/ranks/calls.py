"""A rank that times remote calls through torch.distributed.rpc or Rankyard, whichever is named."""

import importlib
import json
import operator
import os
import statistics
import sys
import time

ROUND_TRIPS, PIPELINED = 2000, 10_000

rpc = importlib.import_module(sys.argv[1])
rank = int(os.environ["RANK"])
rpc.init_rpc(f"worker{rank}", rank=rank, world_size=2)
if rank == 1:
    seconds = []
    for number in range(ROUND_TRIPS):
        start = time.perf_counter()
        assert rpc.rpc_sync("worker0", operator.add, args=(number, 1)) == number + 1
        seconds.append(time.perf_counter() - start)
    rates = []
    for _ in range(3):
        start = time.perf_counter()
        futures = [rpc.rpc_async("worker0", operator.add, args=(number, 1)) for number in range(PIPELINED)]
        assert [future.wait() for future in futures] == list(range(1, PIPELINED + 1))
        rates.append(PIPELINED / (time.perf_counter() - start))
    print(json.dumps({"round trip": statistics.median(seconds), "rate": statistics.median(rates)}))
rpc.shutdown()
