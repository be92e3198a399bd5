# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's own QEMU for arm64. Each guest is really booted, and talks through a virtio port."""

import socket
import subprocess
import tempfile
from typing import IO

from .channel import Channel, Kind
from .errors import GuestDied, LabError
from .initramfs import Initramfs
from .kernel import Kernel
from .machine import Machine

PROGRAM = "/usr/bin/qemu-system-aarch64"


class _PausingChannel(Channel):
    """Lets the machine, and so its clock, run only from a request until its answer."""

    def __init__(self, connection: socket.socket, monitor: IO[bytes]) -> None:
        super().__init__(connection)
        self._monitor = monitor

    def send(self, kind: Kind, payload: bytes, value: int, deadline: float) -> None:
        self._monitor.write(b"cont\n")
        super().send(kind, payload, value, deadline)

    def receive(self, deadline: float) -> tuple[Kind, bytes, int]:
        message = super().receive(deadline)
        if message[0] in (Kind.DONE, Kind.FAILED):
            self._monitor.write(b"stop\n")
        return message


class Arm64Emulator:
    def __init__(self, machine: Machine, kernel: Kernel, initramfs: Initramfs) -> None:
        self._console = tempfile.TemporaryFile("a+b")
        self._connection, theirs = socket.socketpair()
        command: list[str] = [
            # A paused machine would never notice that the lab has gone.
            "setpriv", "--pdeathsig", "KILL", PROGRAM, *machine.qemu_arguments(),
            "-kernel", str(kernel.folder / "vmlinuz"), "-initrd", str(initramfs.archive()),
            "-append", machine.kernel_arguments(), "-monitor", "stdio",
            "-chardev", "file,id=console,path=/dev/stderr,append=on", "-serial", "chardev:console",
            "-chardev", f"socket,id=host,fd={theirs.fileno()}",
            "-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=host",
        ]
        with theirs:
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=self._console,
                pass_fds=[theirs.fileno()], start_new_session=True)
        if self._process.stdin is None:
            raise LabError("QEMU's monitor cannot be reached")
        self._monitor = self._process.stdin
        self.channel = _PausingChannel(self._connection, self._monitor)

    def died(self, reason: str) -> GuestDied:
        """Ends the process, and returns an error with the console's last words."""
        self._process.kill()
        self._process.wait()
        self._console.seek(0)
        lines = self._console.read().decode(errors="replace").splitlines()
        return GuestDied("\n".join([reason, *lines[-120:]]))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._monitor.close()
        self._connection.close()
        self._console.close()
