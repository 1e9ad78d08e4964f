"""Numbers for the dashboard."""

from __future__ import annotations

import atexit
import contextlib
import operator
import os
import queue
import struct
import sys
import threading
import warnings
from collections import deque
from typing import SupportsFloat

from . import _session, _wire
from ._errors import Error

_MAX_NAME_BYTES = 256
_MAX_NUMBERS = 1000
_MAX_BACKLOG = 100_000
_EXIT_PATIENCE = 10.0
_STEP, _NUMBER = struct.Struct("<q"), struct.Struct("<dQ")


class _Sender:
    """Sends at once what the socket takes, and the rest from a thread.

    It never waits, not even for its lock, which a signal handler may find held by the code that it interrupted.
    """

    def __init__(self) -> None:
        self._connection = _session.connect()
        self._backlog: deque[bytes] = deque()  # the first may be the rest of a frame
        self._sending = threading.Lock()  # held to take from the backlog
        self._orders: queue.SimpleQueue[threading.Event | None] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="rankyard metrics", daemon=True).start()
        if multiprocessing := sys.modules.get("multiprocessing.util"):  # whose children skip atexit
            multiprocessing.Finalize(None, self.flush, exitpriority=0)

    def send(self, frame: bytes) -> None:
        if len(self._backlog) >= _MAX_BACKLOG:
            warnings.warn("rankyard.log is dropping metrics that its runner is not taking", stacklevel=3)
            return
        self._backlog.append(frame)
        if self._sending.acquire(blocking=False):
            try:
                with contextlib.suppress(OSError):  # the runner has gone
                    if self._backlog and (rest := self._connection.send_some(self._backlog.popleft())):
                        self._backlog.appendleft(rest)
            finally:
                self._sending.release()
        if self._backlog:
            self._orders.put(None)

    def flush(self) -> None:
        self._orders.put(flushed := threading.Event())
        flushed.wait(_EXIT_PATIENCE)

    def _work(self) -> None:
        while True:
            flushed = self._orders.get()
            with self._sending, contextlib.suppress(Error):
                self._connection.send(b"".join([self._backlog.popleft() for _ in range(len(self._backlog))]))
            if flushed:
                flushed.set()


_senders: dict[int, _Sender] = {}  # by process, since a forked child needs its own


@atexit.register
def _flush() -> None:
    if sender := _senders.get(os.getpid()):
        sender.flush()


def log(step: int, **numbers: SupportsFloat) -> None:
    """Stores numbers for a step, without waiting. NaN and infinity are kept."""
    if len(numbers) > _MAX_NUMBERS:
        raise Error(f"one call logs at most {_MAX_NUMBERS} numbers, not {len(numbers)}")
    try:
        parts = [_STEP.pack(operator.index(step))]
    except (TypeError, struct.error):
        raise Error(f"a step is a whole number, not {step!r}") from None
    for name, number in numbers.items():
        encoded = name.encode()
        if not 0 < len(encoded) <= _MAX_NAME_BYTES:
            raise Error(f"a metric's name has 1 to {_MAX_NAME_BYTES} bytes: {name!r}")
        try:
            value = number.item() if hasattr(number, "item") else number  # without a warning about gradients
            parts += _NUMBER.pack(value, len(encoded)), encoded
        except (ValueError, RuntimeError, struct.error):
            raise Error(f"the metric {name} must be a single number, not {number!r:.80}") from None
    sender = _senders.get(os.getpid()) or _senders.setdefault(os.getpid(), _Sender())
    sender.send(_wire.frame(_wire.METRICS, b"".join(parts)))
