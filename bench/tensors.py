"""Times random batches of a tensor's rows beside DGL's DistTensor, and prints a table."""

import os
import sys

from cluster import scratch_cluster
from table import HEADING, RANKS, job, last_line, row

ROWS, ROW_BYTES, MIB = 1_000_000, 512, 1 << 20
ISOLATED = "unshare", "--user", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"


def memory_row(rows: int, peak: int) -> None:
    limit = 1.1 * rows * ROW_BYTES + 64 * MIB
    work = f"A runner's memory, with a shard of {rows * ROW_BYTES / MIB:.0f} MiB"
    row(work, f"{peak / MIB:.0f} MiB", f"The limit, {limit / MIB:.0f} MiB", limit / peak, 1)


def main() -> None:
    dgl = last_line(*ISOLATED, os.environ.get("DGL_PYTHON") or sys.executable, RANKS / "tensor_dgl.py", ROWS)
    with scratch_cluster(agents=2, slots=1):
        print(HEADING)
        peak = 0
        for nodes, where, target in (1, "on the rank's node", 1.5), (2, "on another node", 0.5):
            ours = job(nodes, 1, "tensor.py", ROWS)
            peak = max(peak, ours["runner bytes"])
            for action in ("read", "write"):
                rates = f"{ours[action] / 1e6:.1f} M rows/s", f"DGL, {dgl[action] / 1e6:.1f} M rows/s"
                row(f"{action.title()}, {where}", *rates, ours[action] / dgl[action], target)
        memory_row(ROWS, peak)
        memory_row(10 * ROWS, job(2, 1, "tensor.py", 10 * ROWS)["runner bytes"])


if __name__ == "__main__":
    main()
