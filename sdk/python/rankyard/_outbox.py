"""Frames on their way to the runner, from any number of threads."""

from __future__ import annotations

import contextlib
import queue
import socket
import threading
from collections import deque

from ._errors import Error
from ._wire import Connection

_BATCH_FRAMES = 128
_SMALL_FRAME = 4 << 10


class Outbox:
    """Sends frames in order. In a burst it sends many at once, which saves most of their cost."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._frames: deque[bytes] = deque()
        self._sending = threading.Lock()
        self._orders: queue.SimpleQueue[bool] = queue.SimpleQueue()  # to send, or else to end
        self._ordered = False
        threading.Thread(target=self._work, name="rankyard outbox", daemon=True).start()

    def send(self, frame: bytes, more_to_come: bool = False) -> None:
        """With more_to_come, the frame may wait until this thread next lets another run."""
        self._frames.append(frame)
        if not more_to_come or len(self._frames) >= _BATCH_FRAMES or len(frame) > _SMALL_FRAME:
            self._flush()
        elif not self._ordered:
            self._ordered = True
            self._orders.put(True)

    def close(self) -> None:
        self._orders.put(False)
        with contextlib.suppress(OSError):
            self._connection.socket.shutdown(socket.SHUT_RDWR)

    def _flush(self) -> None:
        with self._sending:
            try:
                if frames := [self._frames.popleft() for _ in range(len(self._frames))]:
                    self._connection.send(b"".join(frames))
            except BaseException:
                self.close()  # half a frame may have gone
                raise

    def _work(self) -> None:
        with contextlib.suppress(Error, OSError):  # whoever reads the connection meets it too
            while self._orders.get():
                self._ordered = False
                self._flush()
