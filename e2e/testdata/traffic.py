"""Moves known amounts through the data plane, on two ranks."""

import numpy as np

import rankyard as ry

group = ry.group()
group.barrier()
group.all_reduce(np.ones(1000, np.float32))
group.all_reduce(np.ones(1_000_000, np.float32))
group.all_gather(np.ones(100, np.uint8))

ry.rpc.init_rpc(f"worker{group.rank}")
if group.rank == 0:
    for _ in range(3):
        ry.rpc.rpc_sync("worker1", bytes.upper, (b"x" * 1_000_000,))
ry.rpc.shutdown()

table = ry.DistTensor((1000, 25), np.float32)
table[0:100] = np.ones((100, 25), np.float32)
table[np.array([1, 999])]

ry.shuffle([b"x" * 50] * 10, seed=1)

checkpoints = ry.Checkpoints({"weights": np.ones((10, 100), np.float64)}, "saved", every=2)
for step in range(1, 5):
    checkpoints.step(step)
