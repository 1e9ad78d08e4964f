"""The connection on which a worker serves calls, and makes those that it does not wait for."""

from __future__ import annotations

import functools
import itertools
import select
import socket
import threading
from collections.abc import Callable

from . import _fragments, _pickling, _session, _wire
from ._background import Handle, Threads
from ._calling import Future, Line
from ._errors import Error, PeerLost
from ._outbox import Outbox


class Channel:
    """Two threads wait for input, and the kernel wakes one. That may run a call itself,
    which spares a change of thread, while the other keeps the runner from ever waiting."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._connection = _session.connect()
        self._outbox = Outbox(self._connection)
        self._numbers = itertools.count()
        self._waiting: dict[int, Future] = {}
        self._answer: Handle[bytes] = Handle()
        self._ended: Error | None = None
        self._threads = Threads()
        self._reading = threading.Lock()  # guards the connection's input, and the assembler
        self._assembler = _fragments.Assembler()
        self._serving = threading.Lock()  # held by the one reader that is running a call
        self._input = select.epoll()
        self._input.register(self._connection.socket, select.EPOLLIN | select.EPOLLRDHUP | select.EPOLLET)
        self._idle_lines: list[Line] = []
        self.joined = threading.Event()  # a call can arrive before this worker knows the others
        for _ in range(2):
            threading.Thread(target=self._read, name="rankyard calls", daemon=True).start()

    def request(self, frame: bytes) -> bytes:
        self._answer = Handle()
        self._raise_if_ended()
        self._outbox.send(frame)
        return self._answer.wait()

    def close(self) -> None:
        self._outbox.close()
        self.joined.set()
        while self._idle_lines:
            self._idle_lines.pop().close()

    def line(self) -> Line:
        try:
            return self._idle_lines.pop()
        except IndexError:
            return Line(self._idle_lines)

    def start_call(self, callee: str, index: int, message: _pickling.Parts, timeout: float) -> Future:
        if _fragments.size(message) > _fragments.MAX_BYTES:  # sending it may have to wait, or be interrupted
            line, future = self.line(), Future(callee, timeout)
            line.send(callee, index, message, timeout)
            return line.settle_later(future)
        number = next(self._numbers)
        self._waiting[number] = future = Future(callee, timeout)
        self._raise_if_ended()
        in_a_burst = len(self._waiting) > 2
        for frame in _fragments.frames((_fragments.CALL, index, 0, number), message):
            self._outbox.send(frame, in_a_burst)
        return future

    def _raise_if_ended(self) -> None:
        if self._ended:
            raise self._ended

    def _read(self) -> None:
        served, poll = False, functools.partial(self._input.poll, maxevents=1)
        while not self._ended:
            ((_, events),) = (served and _wire.linger(poll)) or poll(-1)
            with self._reading:
                calls = self._drain(closing=events != select.EPOLLIN)
            own = calls.pop() if len(calls) == 1 and self._serving.acquire(blocking=False) else None
            while calls:
                self._threads.run(calls.pop(0))
            served = own is not None
            if own:
                own()
                own = None  # its arguments may be large
                self._serving.release()

    def _drain(self, closing: bool) -> list[Callable[[], None]]:
        """Takes all input, since no more wake-ups come for it, and returns the calls in it."""
        calls: list[Callable[[], None]] = []
        try:
            more = not self._ended
            while more:
                more = self._connection.receive(socket.MSG_DONTWAIT) or closing
                while frame := self._connection.next_frame():
                    self._take(*frame, calls)
        except BlockingIOError:
            pass
        except Exception as error:
            self._end(error)
        return calls

    def _take(self, kind: int, body: memoryview, calls: list[Callable[[], None]]) -> None:
        if kind == _wire.RESULT:
            self._answer._finish(body.tobytes())
        elif kind == _wire.FAILURE:
            self._answer._finish(error=_wire.failure(body))
        elif whole := self._assembler.take(body):
            (purpose, peer, endpoint, number), message = whole
            if purpose == _fragments.CALL:
                calls.append(functools.partial(self._serve, (_fragments.REPLY, peer, endpoint, number), message))
            elif future := self._waiting.pop(number, None):
                future._settle(purpose, message)

    def _end(self, cause: Exception) -> None:
        self._ended = PeerLost(f"{self._worker} can make no more calls: {str(cause) or type(cause).__name__}")
        self._outbox.close()
        self._input.modify(self._connection.socket, select.EPOLLIN)  # now it wakes the other reader too
        if not self._answer.done():
            self._answer._finish(error=self._ended)
        while self._waiting:
            self._waiting.popitem()[1]._finish(error=self._ended)

    def _serve(self, reply_to: _fragments.Address, message: bytearray) -> None:
        if not self.joined.is_set():
            self.joined.wait()
        try:
            reply = self._perform(message)
        except BaseException as error:
            reply = _pickling.dump_error(error, self._worker)
        try:
            for frame in _fragments.frames(reply_to, reply):
                self._outbox.send(frame, self._threads.has_backlog())
        except (Error, OSError):
            pass  # the runner tells the caller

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
