# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's end of guest/protocol.h."""

import enum
import socket
import struct
import time

HEADER = struct.Struct("<IIQ")
MAX_PAYLOAD = 1 << 18


class Kind(enum.IntEnum):
    CREATE = 1
    APPEND = 2
    SET_CLOCK = 3
    RUN = 4
    DONE = 5
    FAILED = 6
    STANDARD_OUTPUT = 7
    STANDARD_ERROR = 8
    KERNEL_LOG = 9


class Channel:
    """Raises TimeoutError once a deadline has passed, and ConnectionError if QEMU has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def send(self, kind: Kind, payload: bytes, value: int, deadline: float) -> None:
        self._limit(deadline)
        self._connection.sendall(HEADER.pack(kind, len(payload), value) + payload)

    def receive(self, deadline: float) -> tuple[Kind, bytes, int]:
        kind, size, value = HEADER.unpack(self._read(HEADER.size, deadline))
        return Kind(kind), self._read(size, deadline), value

    def _read(self, size: int, deadline: float) -> bytes:
        received = bytearray()
        while len(received) < size:
            self._limit(deadline)
            more = self._connection.recv(size - len(received))
            if not more:
                raise ConnectionError
            received += more
        return bytes(received)

    def _limit(self, deadline: float) -> None:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
