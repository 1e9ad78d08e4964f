"""Collectives, calls, a shuffle and a tensor, each large enough to travel as bulk data, among containers."""

import socket

import numpy as np

import rankyard as ry
from rankyard import rpc

group = ry.group()
rank, size = group.rank, group.size
COUNT = 300_000

numbers = np.arange(COUNT) * (rank + 1)
group.all_reduce(numbers)
assert (numbers == np.arange(COUNT) * sum(range(1, size + 1))).all()
assert group.all_gather(np.array(rank)).tolist() == list(range(size))
assert group.all_to_all(np.arange(size) + 10 * rank).tolist() == [rank + 10 * other for other in range(size)]

rpc.init_rpc(f"worker{rank}")
hosts = sorted(rpc.rpc_sync(f"worker{other}", socket.gethostname) for other in range(size))
assert (rpc.rpc_sync(f"worker{(rank + 1) % size}", np.negative, args=(numbers,)) == -numbers).all()
rpc.shutdown()

share = np.array([int(bytes(record)) for record in ry.shuffle([b"%d" % n for n in range(rank, COUNT, size)], seed=1)])
assert set(share[:100] % size) == set(range(size))
times_seen = np.bincount(share, minlength=COUNT)
group.all_reduce(times_seen)
assert (times_seen == 1).all()

table = ry.DistTensor((COUNT, 4), np.int64, "table")
table.add(np.arange(COUNT), np.repeat(np.arange(COUNT), 4).reshape(-1, 4))
group.barrier()
assert (table[share] == size * share[:, None]).all()
group.barrier()

print(*hosts)
