"""Sends a marker of its own between two ranks by each means that the runners have."""

import numpy as np

import rankyard as ry


def marker(name, times=10):
    return np.frombuffer(f"<{name}>".upper().encode() * times, np.uint8).copy()


group = ry.group()
for name, times in ("small", 10), ("large", 100_000):
    array = marker(name, times) * (group.rank == 0)
    group.broadcast(array, 0)
    assert np.array_equal(array, marker(name, times))

ry.rpc.init_rpc(f"worker{group.rank}")
assert ry.rpc.rpc_sync(f"worker{1 - group.rank}", bytes.lower, (marker("call").tobytes(),)) == b"<call>" * 10
ry.rpc.shutdown()

assert list(ry.shuffle([marker("shuffle").tobytes()] * 100)) == [marker("shuffle").tobytes()] * 100

table = ry.DistTensor((2, marker("tensor").size), np.uint8)
table[np.array([1 - group.rank])] = marker("tensor")[None]
group.barrier()
assert (table[0:2] == marker("tensor")).all()

ry.Checkpoints({"own": marker("checkpoint", 100 + group.rank)}, "saved", every=1).step(1)
