"""Numbers for the dashboard."""

from __future__ import annotations

import atexit
import contextlib
import operator
import os
import queue
import socket
import struct
import threading
import warnings
from typing import SupportsFloat

from . import _session, _wire
from ._errors import Error

_MAX_NAME_BYTES = 256
_MAX_NUMBERS = 1000
_MAX_BACKLOG = 100_000
_EXIT_PATIENCE = 10.0
_STEP, _NUMBER = struct.Struct("<q"), struct.Struct("<dQ")


class _Sender:
    """Sends at once what the socket takes, and the rest from a thread, so that log() never waits."""

    def __init__(self) -> None:
        self._connection = _session.connect()
        self._lock = threading.Lock()  # guards the socket while the backlog is empty, and _unsent
        self._backlog: queue.SimpleQueue[bytes | threading.Event] = queue.SimpleQueue()
        self._unsent = 0
        threading.Thread(target=self._work, name="rankyard metrics", daemon=True).start()

    def send(self, frame: bytes) -> None:
        with self._lock:
            if not self._unsent:
                with contextlib.suppress(OSError):  # the socket is full, or the runner gone
                    frame = frame[self._connection.socket.send(frame, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL) :]
            if self._unsent >= _MAX_BACKLOG:
                warnings.warn("rankyard.log is dropping metrics that its runner is not taking", stacklevel=3)
            elif frame:
                self._unsent += 1
                self._backlog.put(frame)

    def flush(self) -> None:
        self._backlog.put(flushed := threading.Event())
        flushed.wait(_EXIT_PATIENCE)

    def _work(self) -> None:
        while True:
            item = self._backlog.get()
            if isinstance(item, threading.Event):
                item.set()
                continue
            with contextlib.suppress(Error):
                self._connection.send(item)
            with self._lock:
                self._unsent -= 1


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
