"""Runs the cycle under seeded delays and kills, and checks its promises at every step: cycle.py SEED STEPS KILLS.

The encoder holds the history of its weights, which each attempt continues differently.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np

import rankyard as ry

PASSAGES, MAX_STALE = 50, 8
seed, steps, kills = map(int, sys.argv[1:4])
shared, own = random.Random(f"{seed} {ry.attempt()}"), random.Random(f"{seed} {ry.attempt()} {ry.role()} {ry.rank()}")
victim = (shared.choice(["train", "index"]), shared.randrange(2)) if ry.attempt() < kills else None
moments_left = shared.randrange(8, 25) * (1 + 2 * (ry.role() == "train"))
history = np.zeros(steps + 1, "float32")  # the weights after each step
index = ry.Index("passages", 2, {"history": history}, max_stale_steps=MAX_STALE, count=PASSAGES)


def hesitate(longest):
    global moments_left
    time.sleep(own.random() ** 4 * longest)
    moments_left -= 1
    if moments_left == 0 and victim == (ry.role(), ry.rank()):
        os.kill(os.getppid() if shared.random() < 0.3 else os.getpid(), signal.SIGKILL)


def build():
    for build in index.builds():
        assert history[build.step] == history[build.step :].max()
        for ids in np.array_split(np.arange(ry.rank(), PASSAGES, ry.world_size()), 2):
            hesitate(0.1)
            build.add(ids, np.stack([ids, np.full(len(ids), history[build.step])], 1))
        hesitate(0.1)
        build.publish()
        hesitate(0.01)


def train():
    state = {"history": history, "index": index, "version": 0}
    checkpoints = ry.Checkpoints(state, "run", every=20, memory_every=3, keep=2)
    first = checkpoints.resume()
    assert index.version == (0 if "LOSES_VERSION" in os.environ else state["version"])
    for step in range(first, steps):
        hesitate(0.01)
        before = state["version"]
        index.refresh(step)
        assert 0 <= step - index.built_at_step <= MAX_STALE and before <= index.version <= before + 2
        scores, ids = index.search([0, 1], PASSAGES + 1)
        assert ids.tolist() == [*range(PASSAGES), -1] and set(scores[:-1]) == {history[index.built_at_step]}
        assert (ry.group().all_gather(np.array(index.version)) == index.version).all()
        history[step + 1], state["version"] = history[step] + 1 + ry.attempt(), index.version
        checkpoints.step(step + 1)
        if step == 10 and "GATE" in os.environ:
            Path("arrived").write_text("\n")
            while not Path(os.environ["GATE"]).exists():
                time.sleep(0.01)
    if ry.rank() == 0:
        print(f"from {first} to version {index.version}, waits {index.waits > 0}")
        Path("finished").write_text("\n")


train() if ry.role() == "train" else build()
