"""Times saving and restoring 1 GiB beside PyTorch's savers and the machine's limits, and prints a table."""

from cluster import scratch_cluster
from table import HEADING, duration, job, row, timed_row

GIB = 1 << 30


def main() -> None:
    with scratch_cluster(agents=2, slots=1) as scratch:
        times = job(1, 1, "checkpoints.py", scratch)
        restarted = job(1, 1, "restart.py", scratch, restarts=3)
        print(HEADING)
        timed_row("Blocked by a save", times["blocked"], "One plain copy", times["copy"], round(1 / 1.15, 3))
        timed_row("Blocked, with overlap", times["overlap"], "DCP's async save", times["dcp.async_save"], 10)
        timed_row("Until durable", times["durable"], "A plain write and fsync", times["write"], 0.8)
        timed_row("Restored from memory", times["memory"], "DCP's load", times["dcp.load"], 2)
        timed_row("Restored from memory, after a restart", restarted, "DCP's load", times["dcp.load"], 2)
        for nodes, copies, layout in (1, 2, "one node"), (2, 4, "two nodes"):
            buffers, rest = job(nodes, 1, "checkpoint_memory.py")
            ours = f"{buffers / GIB:.2f} GiB, and {rest >> 20} MiB besides"
            row(f"A runner's buffers, {layout}", ours, f"{copies} copies", round(copies * GIB / buffers, 2), 1)
        others = {"torch.save and fsync": "torch.save", "DCP's save": "dcp.save", "our load from storage": "storage"}
        print("\n" + "; ".join(f"{name}: {duration(times[key])}" for name, key in others.items()))


if __name__ == "__main__":
    main()
