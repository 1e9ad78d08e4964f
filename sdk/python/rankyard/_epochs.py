"""One rank's share of one epoch of a dataset, and how it is cut into batches."""

from __future__ import annotations

import contextlib
import socket
import threading
from collections.abc import Iterator
from typing import Any

from . import _rounds, _session
from ._background import Handle


def steps(remaining: int, batch_size: int, ranks: int, drop_last: bool) -> Iterator[int]:
    """Yields how many records all ranks take together at each step. All but the last divide evenly."""
    full = batch_size * ranks
    while remaining >= (full if drop_last else 1):
        taken = min(remaining, full)
        if 0 < remaining - taken < ranks and batch_size > 1 and not drop_last:
            taken -= ranks  # or some ranks' last batch would be empty
        yield taken
        remaining -= taken


class Epoch:
    """The records from a position on, which the runners prepare in the background."""

    def __init__(self, line: str, round_number: int, number: int, position: int, request: dict[str, Any]) -> None:
        self.number, self.start = number, position
        self._share: Handle[_rounds.Share] = Handle(lambda: _rounds.hurry(line, round_number))
        self._connection = _session.connect()
        request["epoch"] |= {"number": number, "skip": position}
        # Sent from here, so that the other ranks hear of it even if it is given up at once.
        self._connection.send(_rounds.frame(line, round_number, background=True, **request))
        threading.Thread(target=self._fetch, name="rankyard dataset", daemon=True).start()

    def _fetch(self) -> None:
        try:
            self._share._finish(_rounds.request_share(self._connection, b""))
        except Exception as error:
            self._share._finish(error=error.with_traceback(None))  # or a cycle keeps the connection

    def wait(self) -> _rounds.Share:
        return self._share.wait()

    def give_up(self) -> None:
        with contextlib.suppress(OSError):  # it has ended
            self._connection.socket.shutdown(socket.SHUT_RDWR)
