"""Checks step 1, which Go saved in the folder given, and saves step 2 for Go to check."""

import math
import sys

import numpy

import rankyard

state = dict.fromkeys(["weights", "rate", "best", "seen"])
checkpoints = rankyard.Checkpoints(state, sys.argv[1])
assert checkpoints.resume() == 1
assert state["weights"].dtype == numpy.float32
assert state["weights"].tolist() == [[1, 2, 3], [4, 5, 6]]
assert [repr(state["rate"]), state["best"], state["seen"]] == ["1.0", math.inf, {"a": 1}]
state.update(weights=-state["weights"], rate=numpy.float32(0.5), best=-math.inf, seen={"b": 2})
checkpoints.save(2)
checkpoints.wait()
