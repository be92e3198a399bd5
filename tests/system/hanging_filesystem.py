# SPDX-License-Identifier: GPL-2.0-or-later
"""A FUSE filesystem in which every name is a copy of one program. It serves the program's user, and never
answers the given requests of anybody else. It prints a line once it is mounted, and one for each request that
it leaves hanging.

usage: unshare --mount python3 hanging_filesystem.py FOLDER PROGRAM UID REQUEST...
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from pathlib import Path

REQUESTS = {1: "lookup", 2: "forget", 3: "getattr", 14: "open", 15: "read", 18: "release", 25: "flush",
            26: "init", 36: "interrupt", 42: "forget"}
HEADER = struct.Struct("<IIQQIIII")
ROOT_NODE = 1


class Filesystem:
    def __init__(self, program, user):
        self.program = program
        self.user = user
        self.nodes = {}

    def attributes(self, node):
        mode = (stat.S_IFDIR if node == ROOT_NODE else stat.S_IFREG) | 0o755
        size = len(self.program)
        return struct.pack("<QQQ36xIIII12x", node, size, size // 512 + 1, mode, 1, self.user, self.user)

    def answer(self, request, node, body):
        """The bytes of the reply, or None if the request is not served. Nothing may be cached."""
        if request == "init":
            return struct.pack("<II12xI40x", 7, 31, 4096)
        if request == "lookup":
            found = self.nodes.setdefault(body, len(self.nodes) + ROOT_NODE + 1)
            return struct.pack("<Q32x", found) + self.attributes(found)
        if request == "getattr":
            return bytes(16) + self.attributes(node)
        if request == "read":
            offset, size = struct.unpack_from("<8xQI", body)
            return self.program[offset:offset + size]
        return {"open": bytes(16), "flush": b"", "release": b""}.get(request)


def main(folder, program, user, *hanging):
    filesystem = Filesystem(Path(program).read_bytes(), int(user))
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={user},group_id={user},allow_other"
    if ctypes.CDLL(None).mount(b"hanging", folder.encode(), b"fuse", 0, options.encode()) != 0:
        sys.exit("cannot mount")
    print("mounted", flush=True)
    while message := os.read(device, 1 << 17):
        _, opcode, unique, node, uid, *_ = HEADER.unpack_from(message)
        request = REQUESTS.get(opcode)
        if request in hanging and uid != filesystem.user:
            print(request, flush=True)
        elif request not in ("forget", "interrupt"):
            reply = filesystem.answer(request, node, message[HEADER.size:])
            error, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
            os.write(device, struct.pack("<IiQ", 16 + len(reply), error, unique) + reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
