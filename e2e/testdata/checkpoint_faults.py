"""Runs the statements in its second argument, with these helpers. The first is a folder for signals.

The state is a function of step and rank, so a load that is not whole cannot pass.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import rankyard as ry

signals, rank = Path(sys.argv[1]), ry.rank()


def state_at(step):
    return {
        "common": np.arange(20_000, dtype=np.float32) + step,
        "own": np.full(5_000, 1000.0 * rank + step),
        "step": step,
    }


state = state_at(-1)


def manager(path=None, **settings):
    return ry.Checkpoints(state, path, **settings)


def advance(checkpoints, *steps):
    """Returns the steps that were saved."""
    saved = []
    for step in steps:
        state.update(state_at(step))
        if checkpoints.step(step):
            saved.append(step)
    return saved


def whole(step):
    for name, value in state_at(step or -1).items():
        assert np.array_equal(state[name], value), f"{name} is not that of step {step}: {state[name]}"
    return step


def raised(call, *args, **keywords):
    try:
        call(*args, **keywords)
    except ry.Error as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError("nothing was raised")


def tell(name, *words):
    (signals / f"{name}{rank}").write_text(" ".join(map(str, words)) + "\n")


def pause(name):
    while not (signals / name).exists():
        time.sleep(0.05)


def train(checkpoints):
    """Steps until it is stopped."""
    step = whole(checkpoints.resume())
    tell("training")
    while True:
        ry.group().barrier()
        advance(checkpoints, step := step + 1)
        time.sleep(0.02)


tell("pids", os.getpid(), os.getppid())
exec(sys.argv[2])
