"""The connection on which a process makes remote calls, and serves them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import struct
import threading
import time
from typing import Any

from . import _pickling, _session, _wire
from ._background import Handle, Threads
from ._errors import Error, PeerLost, Timeout
from ._outbox import Outbox

_CALL, _REPLY, _LOST = range(3)
_FRAGMENT = struct.Struct("<B5Q")
_FRAMED_FRAGMENT = struct.Struct("<IBB5Q")
_FRAGMENT_BYTES = 256 << 10


class Future(Handle[Any]):
    """A remote call that is under way."""

    __slots__ = ("_callee", "_deadline", "_timeout")

    def __init__(self, callee: str, timeout: float) -> None:
        super().__init__()
        self._callee, self._timeout, self._deadline = callee, timeout, time.monotonic() + timeout

    def done(self) -> bool:
        return self._finished or time.monotonic() >= self._deadline

    def wait(self, timeout: float | None = None) -> Any:
        """Returns the call's result, or raises its exception. A call that times out may still run."""
        if not self._finished:
            left = self._deadline - time.monotonic()
            if (timeout is None or timeout > left) and not self._block(left):
                raise self._overdue()
        return super().wait(timeout)

    def _overdue(self) -> Timeout:
        return Timeout(f"the call to {self._callee} got no answer within {self._timeout} s")


class Channel:
    """One thread reads, and never runs a call or sends, so that the runner is never kept waiting."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._connection = _session.connect()
        self._outbox = Outbox(self._connection)
        self._ids = itertools.count()
        self._waiting: dict[int, Future] = {}
        self._answer: Handle[bytes] = Handle()
        self._ended: Error | None = None
        self._threads = Threads()
        self.joined = threading.Event()  # a call can arrive before this worker knows the others
        threading.Thread(target=self._read, name="rankyard calls", daemon=True).start()

    def request(self, frame: bytes) -> bytes:
        self._answer = answer = Handle()
        self._outbox.send(frame)
        return answer.wait()

    def close(self) -> None:
        self._outbox.close()
        self.joined.set()

    def call(self, callee: str, index: int, message: _pickling.Parts, timeout: float) -> Future:
        number = next(self._ids)
        self._waiting[number] = future = Future(callee, timeout)
        if self._ended:
            raise self._ended
        self._send(_CALL, index, 0, number, message, more_to_come=len(self._waiting) > 2)
        return future

    def _send(
        self, purpose: int, peer: int, endpoint: int, number: int, message: _pickling.Parts, more_to_come: bool
    ) -> None:
        total = sum(map(len, message))
        if total <= _FRAGMENT_BYTES:
            pieces: Any = (b"".join(message),)
        else:  # piece by piece, so that small calls pass a large one
            views = map(memoryview, message)
            pieces = (v[at : at + _FRAGMENT_BYTES] for v in views for at in range(0, len(v), _FRAGMENT_BYTES))
        offset = 0
        for piece in pieces:
            length = _FRAGMENT.size + len(piece)
            head = _FRAMED_FRAGMENT.pack(length, _wire.FRAGMENT, purpose, peer, endpoint, number, total, offset)
            self._outbox.send(head + piece, more_to_come)
            offset += len(piece)

    def _read(self) -> None:
        unfinished: dict[tuple[int, int, int, int], bytearray] = {}
        try:
            while True:
                kind, body = self._connection.read()
                if kind == _wire.FRAGMENT:
                    self._take(body, unfinished)
                elif kind == _wire.RESULT:
                    self._answer._finish(body.tobytes())
                else:
                    self._answer._finish(error=_wire.failure(body))
        except Exception as error:
            self._ended = PeerLost(f"{self._worker} can make no more calls: {str(error) or type(error).__name__}")
            self._outbox.close()
            if not self._answer.done():
                self._answer._finish(error=self._ended)
            while self._waiting:
                self._waiting.popitem()[1]._finish(error=self._ended)

    def _take(self, body: memoryview, unfinished: dict[tuple[int, int, int, int], bytearray]) -> None:
        purpose, peer, endpoint, number, total, offset = _FRAGMENT.unpack_from(body)
        data = body[_FRAGMENT.size :]
        if len(data) == total:
            message = bytearray(data)
        else:
            key = purpose, peer, endpoint, number
            message = unfinished.pop(key, None) or bytearray(total)
            message[offset : offset + len(data)] = data
            if offset + len(data) < total:
                unfinished[key] = message
                return
        if purpose == _CALL:
            self._threads.run(functools.partial(self._serve, peer, endpoint, number, message))
        elif future := self._waiting.pop(number, None):
            if purpose == _LOST:
                unfinished.pop((_REPLY, peer, endpoint, number), None)
                future._finish(error=PeerLost(f"{future._callee}: {message.decode()}"))
            elif time.monotonic() < future._deadline:
                _settle(future, message)
            else:
                future._finish(error=future._overdue())

    def _serve(self, caller: int, endpoint: int, number: int, message: bytearray) -> None:
        if not self.joined.is_set():
            self.joined.wait()
        try:
            reply = self._perform(message)
        except BaseException as error:
            reply = _pickling.dump_error(error, self._worker)
        with contextlib.suppress(Error, OSError):  # the runner tells the caller
            self._send(_REPLY, caller, endpoint, number, reply, more_to_come=self._threads.has_backlog())

    def _perform(self, message: bytearray) -> _pickling.Parts:
        if message[0] != _pickling.PICKLE:
            return (bytes([_pickling.TEXT_ERROR]), f"{self._worker} runs Python, and has no named handlers".encode())
        try:
            function, args, kwargs = _pickling.load(message)
        except Exception as error:
            raise Error(f"{self._worker} cannot load the call, whose function it must have too: {error}") from error
        result = function(*args, **kwargs)
        try:
            return _pickling.dump(result)
        except Exception as error:
            raise Error(f"the call ran, but its result cannot be pickled: {error}") from error


def _settle(future: Future, message: bytearray) -> None:
    try:
        if message[0] == _pickling.PICKLE:
            future._finish(_pickling.load(message))
        elif message[0] == _pickling.PICKLED_ERROR:
            future._finish(error=_pickling.load_error(message))
        elif message[0] == _pickling.BYTES:
            future._finish(bytes(message[1:]))
        else:
            future._finish(error=Error(message[1:].decode(errors="replace")))
    except Exception as error:
        future._finish(error=Error(f"the result from {future._callee} cannot be loaded: {error}"))
