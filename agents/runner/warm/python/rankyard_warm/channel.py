"""The interpreter's end of the socket to the runner; see protocol.go."""

import json
import os
import sys
from _socket import CMSG_SPACE, MSG_WAITALL, socket
from typing import Any


class Channel:
    def __init__(self) -> None:
        self._socket = socket(fileno=3)
        self._socket.setblocking(True)
        os.set_inheritable(3, False)

    def receive(self) -> Any:
        return json.loads(self._read(int.from_bytes(self._read(4), "big")))

    def receive_descriptor(self) -> int:
        _, [(_, _, number)], _, _ = self._socket.recvmsg(1, CMSG_SPACE(4))
        return int.from_bytes(number, sys.byteorder)

    def send(self, **reply: object) -> None:
        self._socket.sendall(json.dumps(reply).encode())

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += self._socket.recv(size - len(data), MSG_WAITALL) or os._exit(0)  # the runner has gone
        return data
