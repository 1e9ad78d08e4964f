"""Times an index's search beside FAISS and PyTorch, and what a refresh costs its trainers, and prints a table."""

import json
import sys
from pathlib import Path
from typing import Any

from cluster import scratch_cluster
from table import HEADING, RANKS, duration, last_line, row, timed_row

VECTORS, SWITCH_ALLOWANCE = 200_000, 0.010
TARGETS = {"1": 1, "32": 1.5, "1024": 1.5}


def two_roles(scratch: Path, trainer_nodes: int, script: str, *args: object) -> Any:
    command = [sys.executable, str(RANKS / script), *map(str, args)]
    roles = {"train": {"nodes": trainer_nodes, "command": command}, "index": {"command": command}}
    (path := scratch / "job.yaml").write_text(json.dumps({"roles": roles}))
    return last_line("rankyard", "--local", "run", "-f", path)


def search() -> None:
    with scratch_cluster(agents=1, slots=2) as scratch:
        figures = two_roles(scratch, 1, "search.py")
    same, queries = figures["same"], figures["queries"]
    row("Queries with FAISS's neighbours", str(same), f"Of {queries}", same / queries, 1)
    for batch, rates in figures["rates"].items():
        ours, best = rates.pop("Rankyard"), max(rates, key=rates.get)
        row(
            f"Search, batch of {batch}",
            f"{ours:.0f}/s",
            f"{best}, {rates[best]:.0f}/s",
            ours / rates[best],
            TARGETS[batch],
        )


def refresh() -> None:
    with scratch_cluster(agents=3, slots=1) as scratch:
        for vectors in (VECTORS, 10 * VECTORS):
            figures = two_roles(scratch, 2, "refresh.py", vectors)
            timed_row(
                f"Nothing new, {vectors:,} vectors", figures["idle"], "A 4 KiB all-reduce", figures["all_reduce"], 1
            )
            switch, limit = figures["switch"], figures["copy"] + SWITCH_ALLOWANCE
            row(
                f"A switch, {vectors:,} vectors",
                duration(switch),
                f"A copy and 10 ms, {duration(limit)}",
                limit / switch,
                1,
            )


if __name__ == "__main__":
    print(HEADING)
    search()
    refresh()
