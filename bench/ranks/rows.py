"""Times random reads and writes of a table's rows, in the same way for Rankyard and for DGL."""

import statistics
import time
from typing import Any

import torch

WIDTH, BATCH, REPEATS = 128, 10_000, 200


def rows_per_second(table: Any, rows: int) -> dict[str, float]:
    """The table holds ones."""
    ones = torch.ones(BATCH, WIDTH)
    times: dict[str, list[float]] = {"write": [], "read": []}
    for _ in range(REPEATS):
        targets, sources = torch.randint(rows, (2, BATCH))
        start = time.perf_counter()
        table[targets] = ones
        middle = time.perf_counter()
        found = table[sources]
        times["read"].append(time.perf_counter() - middle)
        times["write"].append(middle - start)
        assert found.numpy().min() == 1  # NumPy leaves no threads spinning
    return {action: BATCH / statistics.median(seconds) for action, seconds in times.items()}
