"""Uses all of the data plane: an index that role index rebuilds, a shuffle, a tensor, collectives and calls."""

import itertools
import time

import numpy

import rankyard as ry

encoder = numpy.ones(8, "float32")
index = ry.Index("passages", 8, encoder, max_stale_steps=40, min_steps_between=25)
if ry.role() == "index":
    for build in index.builds():
        time.sleep(0.6)
        build.add(numpy.arange(500), numpy.random.default_rng(0).random((500, 8), "float32") * encoder)
        build.publish()
else:
    ry.rpc.init_rpc(f"trainer{ry.rank()}")
    ry.shuffle([b"record %d" % number for number in range(5000)])
    table = ry.DistTensor((100, 16), "float32", "words")
    table[0:100] = numpy.arange(1600, dtype="float32").reshape(100, 16) + 0.5
    for step in itertools.count():
        index.refresh(step)
        ry.group().all_reduce(table[numpy.arange(10)])
        ry.rpc.rpc_sync("trainer0", abs, (step,))
        encoder += 0.01
        ry.log(step, loss=3 / (1 + step / 50))
        time.sleep(0.03)
