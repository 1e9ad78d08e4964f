"""One connection to the runner. sdk/rank/protocol defines what is said on it."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import select
import socket
import struct
import time
from collections.abc import Callable
from typing import Any

from ._errors import Corrupt, Error, Mismatch, PeerLost, Timeout

VERSION = 1
INLINE_BYTES = 64 << 10
DEFAULT_TIMEOUT = 1800.0

HELLO, OPEN_GROUP, COLLECTIVE, COPIED, ALLOCATE, FREE, VOTE, METRICS = range(1, 9)
JOIN, LEAVE, FRAGMENT, CHECKPOINT, SHUFFLE, TENSOR, ROWS, INDEX, POLL = range(9, 18)
MORE = 127
RESULT, FAILURE, COPY_IN, COPY_OUT = range(128, 132)

HEADER = struct.Struct("<IB")
WORD = struct.Struct("<Q")
_COPY = struct.Struct("<QQQ")
_COPIED = HEADER.pack(0, COPIED)
CAUSES = (Error, Timeout, Mismatch, PeerLost, Corrupt)
_MAX_BODY = 1 << 20
_READ_BYTES = 128 << 10
_WITHOUT_WAITING = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
_LINGER_SECONDS = 200e-6
NOTHING = memoryview(bytearray())


def frame(kind: int, body: bytes) -> bytes:
    return HEADER.pack(len(body), kind) + body


def json_frame(kind: int, **fields: Any) -> bytes:
    body = json.dumps(fields).encode()
    *first, last = (body[start : start + _MAX_BODY] for start in range(0, len(body), _MAX_BODY))
    return b"".join([*(frame(MORE, part) for part in first), frame(kind, last)])


def failure(body: bytes | memoryview) -> Error:
    return CAUSES[body[0]](str(body[1:], "utf-8", "replace"))


def seconds(timeout: float | None) -> float:
    if timeout is None:
        return DEFAULT_TIMEOUT
    if not timeout >= 0:
        raise Error(f"a time-out is a number of seconds, not {timeout!r}")
    return timeout


def json_seconds(timeout: float | None) -> float:
    """JSON has no infinity."""
    return min(float(seconds(timeout)), 1e9)


def linger(poll: Callable[[int], list[tuple[int, int]]]) -> list[tuple[int, int]]:
    """Polls for a moment, giving way to any other work: waking an idle core takes longer than most answers do."""
    deadline = time.perf_counter() + _LINGER_SECONDS
    while not (events := poll(0)) and time.perf_counter() < deadline:
        os.sched_yield()
    return events


def _await(poll: Callable[[float], list[tuple[int, int]]], deadline: float) -> None:
    while not poll(1000 * min(max(deadline - time.monotonic(), 0), 3600)):
        if time.monotonic() >= deadline:
            raise TimeoutError


class Connection:
    """Carries one request at a time. After any exception but the runner's own answer, it must be closed."""

    def __init__(self, address: str, key: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(None)  # whatever socket.setdefaulttimeout says
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        self._poll = poller.poll
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._start = self._end = 0
        self.lingers = True  # which only wastes a core where the runner has long work to do
        try:
            self.socket.connect(address.replace("@", "\0", 1))
            body, window = self.request_memory(json_frame(HELLO, version=VERSION, key=key))
        except BaseException as error:
            self.socket.close()
            if isinstance(error, OSError):
                raise PeerLost(f"this rank's runner cannot be reached: {error}") from None
            raise
        self.welcome: dict[str, Any] = json.loads(body)
        self._window = memoryview(map_memory(window, self.welcome["window_bytes"]))

    def close(self) -> None:
        self.socket.close()

    __del__ = close  # idle ones last until the process ends, which is no leak to warn of

    def hang_up(self) -> None:
        """Closes it when the runner has, which it does once it has stopped working on the request."""
        with self.socket, contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
            while self.socket.recv(_READ_BYTES):
                pass

    def send(self, data: bytes, deadline: float | None = None) -> None:
        """Raises TimeoutError at a deadline on the monotonic clock, as read does."""
        try:
            if deadline is None:
                self.socket.sendall(data, socket.MSG_NOSIGNAL)
                return
            rest = self.send_some(data)
            while rest:
                poller = select.poll()
                poller.register(self.socket, select.POLLOUT)
                _await(poller.poll, deadline)
                rest = self.send_some(rest)
        except ConnectionError:
            raise PeerLost("this rank's runner has ended") from None

    def send_some(self, data: bytes) -> bytes:
        """Never waits, and returns what is left."""
        try:
            return data[self.socket.send(data, _WITHOUT_WAITING) :]
        except BlockingIOError:
            return data

    def read(self, deadline: float | None = None) -> tuple[int, memoryview]:
        """Waits for the next frame, and returns its kind and its body, which is good until more is received."""
        while not (found := self.next_frame()):
            if not (self.lingers and linger(self._poll)) and deadline is not None:
                _await(self._poll, deadline)
            self.receive()
        return found

    def next_frame(self) -> tuple[int, memoryview] | None:
        """Is read for a frame that has been received whole."""
        start = self._start + HEADER.size
        if start > self._end:
            return None
        length, kind = HEADER.unpack_from(self._buffer, self._start)
        if start + length > self._end:
            return None
        self._start = start + length
        return kind, self._buffer[start : self._start]

    def receive(self, flags: int = 0) -> bool:
        """Receives once, and reports whether that filled the buffer, so that more may be waiting."""
        held = self._end - self._start
        if held and (self._start or held == len(self._buffer)):
            unread = self._buffer[self._start : self._end].tobytes()
            if held == len(self._buffer):
                self._buffer = memoryview(bytearray(4 * held))
            self._buffer[:held] = unread
        self._start, self._end = 0, held
        try:
            received = self.socket.recv_into(self._buffer[held:] if held else self._buffer, 0, flags)
        except ConnectionError:
            received = 0
        if not received:
            raise PeerLost("this rank's runner has ended")
        self._end += received
        return self._end == len(self._buffer)

    def request(self, data: bytes, source: Any = NOTHING, target: Any = NOTHING) -> tuple[int, memoryview]:
        """Sends a request, copies slices of source and target as the runner directs, and returns its answer."""
        if data:
            self.send(data)
        start = b""
        while True:
            kind, body = self.read()
            if kind == MORE:
                start += body
                continue
            if kind < COPY_IN:
                return kind, memoryview(start + body) if start else body
            at, slot, size = _COPY.unpack(body)
            if kind == COPY_IN:
                self._window[slot : slot + size] = source[at : at + size]
                self.send(_COPIED)
            else:
                target[at : at + size] = self._window[slot : slot + size]

    def request_memory(self, data: bytes) -> tuple[bytes, int]:
        """Sends a request whose result comes with a descriptor."""
        self.send(data)
        first, descriptors, _, _ = socket.recv_fds(self.socket, HEADER.size, 1)
        self._buffer[: len(first)] = first
        self._start, self._end = 0, len(first)
        kind, body = self.read()
        if kind == FAILURE:
            raise failure(body)
        if not descriptors:
            raise Error("shared memory could not be received; this process may have too many open files")
        return body.tobytes(), descriptors[0]


def map_memory(descriptor: int, size: int) -> mmap.mmap:
    """Takes over the descriptor."""
    try:
        return mmap.mmap(descriptor, size)
    finally:
        os.close(descriptor)
