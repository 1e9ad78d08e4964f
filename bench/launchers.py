"""Runs four ranks under Rankyard or torchrun, and reads what they append to a file."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

RANKS = 4
LAUNCHERS = {
    "rankyard": ["rankyard", "--local", "run"],
    "torchrun": ["torchrun", "--standalone", "--local-addr", "127.0.0.1"],
}


class Run:
    """Each rank appends "TIME PID" to the file named ready, once for each attempt."""

    def __init__(self, process: subprocess.Popen[bytes], ready: Path) -> None:
        self._process, self._ready = process, ready

    def await_attempt(self, number: int) -> tuple[float, list[int]]:
        """Returns when the attempt's last rank was ready, and the ranks' ids."""
        deadline = time.monotonic() + 120
        while len(lines := self._ready.read_text().splitlines()) < (number + 1) * RANKS:
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{self._process.args!r} did not start attempt {number}")
            time.sleep(0.02)  # the ranks take their own times, so this adds nothing
        ranks = [line.split() for line in lines[number * RANKS :]]
        return max(float(at) for at, _ in ranks), [int(pid) for _, pid in ranks]


@contextlib.contextmanager
def launched(launcher: str, folder: Path, restarts: int, *program: object) -> Iterator[Run]:
    ready = folder / "ready"
    ready.write_text("")
    command = [*LAUNCHERS[launcher], "--nproc-per-node", RANKS, "--max-restarts", restarts, *program]
    # Without this, torchrun's restarted ranks dial the dead ones, and it never recovers.
    environment = os.environ | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"} if restarts else None
    process = subprocess.Popen(
        list(map(str, command)), cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        yield Run(process, ready)
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(60)
