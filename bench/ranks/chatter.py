"""Prints a million lines and logs a million points, over all ranks. One of the points is a spike."""

import math
import random
import time

TOTAL, SPIKE_STEP, SPIKE = 1_000_000, 654_321, 77


def loss(step: int) -> float:
    return SPIKE if step == SPIKE_STEP else 1 + 3 * math.exp(-step / 2e5) + random.random() / 4


if __name__ == "__main__":
    import rankyard as ry  # which the benchmark itself lacks

    for number in range(TOTAL // ry.world_size()):
        print(f"\033[32mINFO\033[0m step {number}: loss {loss(number):.4f}, 5312 tokens/s on rank {ry.rank()}")
    if ry.rank() == 0:
        for step in range(TOTAL):
            ry.log(step, loss=loss(step))
            if step % 1000 == 0:
                time.sleep(0.02)  # ry.log never waits, and drops what its runner cannot take
