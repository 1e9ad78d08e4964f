"""Remote calls and their replies, in the pieces that the runner carries."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator

from . import _wire
from ._pickling import Parts

CALL, REPLY, LOST = range(3)

# The purpose, the other rank, the caller's connection, and the call's number there.
Address = tuple[int, int, int, int]

_HEAD = struct.Struct("<B5Q")
_FRAMED_HEAD = struct.Struct("<IBB5Q")
MAX_BYTES = 256 << 10


def frames(address: Address, message: Parts) -> Iterable[bytes]:
    """Returns a message's frames, made one by one, so that small calls can pass a large one."""
    total = size(message)
    if total > MAX_BYTES:
        return _pieces(address, message, total)
    return (_FRAMED_HEAD.pack(_HEAD.size + total, _wire.FRAGMENT, *address, total, 0) + b"".join(message),)


def size(message: Parts) -> int:
    return len(message[0]) if len(message) == 1 else sum(map(len, message))


def _pieces(address: Address, message: Parts, total: int) -> Iterator[bytes]:
    offset = 0
    for part in message:
        for start in range(0, len(part), MAX_BYTES):
            piece = memoryview(part)[start : start + MAX_BYTES]
            yield _FRAMED_HEAD.pack(_HEAD.size + len(piece), _wire.FRAGMENT, *address, total, offset) + piece
            offset += len(piece)


class Assembler:
    """Puts the messages of one connection together again."""

    def __init__(self) -> None:
        self._unfinished: dict[Address, bytearray] = {}

    def take(self, body: memoryview) -> tuple[Address, bytearray] | None:
        """Returns the message that a fragment completes, if any."""
        purpose, peer, endpoint, number, total, offset = _HEAD.unpack_from(body)
        address, data = (purpose, peer, endpoint, number), body[_HEAD.size :]
        if purpose == LOST:
            self._unfinished.pop((REPLY, peer, endpoint, number), b"")
        if len(data) == total:
            return address, bytearray(data)
        if offset == 0:
            self._unfinished[address] = bytearray(total)
        elif address not in self._unfinished:  # it began before this worker did, and has been refused
            return None
        self._unfinished[address][offset : offset + len(data)] = data
        return (address, self._unfinished.pop(address)) if offset + len(data) == total else None
