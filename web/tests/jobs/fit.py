"""Fits a line by SGD on all ranks. Variables make it misbehave, in its first attempt."""

import os
import time
from pathlib import Path

import numpy

import rankyard as ry


def setting(name, default=-1):
    return type(default)(os.environ.get(name, default))


def read_batch(step):
    if step == setting("FAIL_AT") and ry.rank() == 1 and ry.attempt() == 0:
        raise ValueError(f"batch {step} has 17 features, not 16")
    while step == setting("STALL_AT") and ry.rank() == 1 and not Path(os.environ["STALL_UNTIL"]).exists():
        time.sleep(0.05)
    time.sleep(setting("PAUSE", 0.01) * (8 if ry.rank() == setting("SLOW_RANK") else 1))
    return numpy.random.default_rng([step, ry.rank()]).normal(size=(32, 16))


weights, rate = numpy.zeros(16), setting("RATE", 0.004)
checkpoints = ry.Checkpoints({"model": {"weights": weights}}, every=setting("SAVE_EVERY", 100))
for step in range(checkpoints.resume() + 1, setting("STEPS", 10**9) + 1):
    batch = read_batch(step)
    error = batch @ (weights - 0.4) + numpy.random.default_rng(step).normal(scale=0.4, size=len(batch))
    gradient = batch.T @ error / len(batch)
    ry.group().all_reduce(gradient)
    weights -= rate * gradient / ry.world_size()
    loss = 500 if step == setting("SPIKE_AT") else numpy.square(error).mean()
    ry.log(step, loss=loss, grad_norm=numpy.linalg.norm(gradient) if step != setting("NAN_AT") else float("nan"))
    if step % 20 == 0:
        print(f"\033[1;32mINFO\033[0m step {step}: loss \033[36m{loss:.4f}\033[0m")
    checkpoints.step(step)
