"""Lets a rank live to save, on a Slurm cluster that ends an allocation with SIGTERM to every process in it."""

from __future__ import annotations

import os
import signal
import threading
from pathlib import Path


def outlast_sigterm() -> None:
    """Leaves a script's own handler alone. The runner's SIGTERM, which comes with a notice, still ends the rank."""
    notice, rank = os.environ.get("RANKYARD_STOP_NOTICE"), os.getpid()
    may_handle = threading.current_thread() is threading.main_thread()
    if not notice or not may_handle or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        return

    def heed(number: int, _frame: object) -> None:
        if os.getpid() != rank or Path(notice).exists():  # a forked worker is its parent's to terminate
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    signal.signal(signal.SIGTERM, heed)
