# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's own QEMU for arm64. Each guest is really booted, and talks through a virtio port."""

import socket
from typing import IO

from .channel import Channel, Kind
from .errors import LabError
from .initramfs import Initramfs
from .kernel import Kernel
from .machine import Machine
from .process import QemuProcess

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


def start(machine: Machine, kernel: Kernel, initramfs: Initramfs) -> tuple[QemuProcess, Channel]:
    def invocation(channel: int) -> tuple[list[str], None]:
        return [
            # A paused machine would never notice that the lab has gone.
            "setpriv", "--pdeathsig", "KILL", PROGRAM, *machine.qemu_arguments(),
            "-kernel", str(kernel.folder / "vmlinuz"), "-initrd", str(initramfs.archive()),
            "-append", machine.kernel_arguments(), "-monitor", "stdio",
            "-chardev", "file,id=console,path=/dev/stderr,append=on", "-serial", "chardev:console",
            "-chardev", f"socket,id=host,fd={channel}",
            "-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=host",
        ], None

    process = QemuProcess(invocation, monitored=True)
    if process.monitor is None:
        raise LabError("QEMU's monitor cannot be reached")
    return process, _PausingChannel(process.connection, process.monitor)
