# SPDX-License-Identifier: GPL-2.0-or-later
"""The x86 QEMU. A machine is booted once and saved, and every guest starts from that."""

import json
import socket
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from . import cache, qemu
from .initramfs import Initramfs
from .kernel import Kernel
from .machine import Machine
from .pmus import PMUS
from .process import QemuProcess

BOOT_SECONDS = 600


def _run(command: Sequence[str], machine: Machine, inherit: int) -> QemuProcess:
    model = PMUS[machine.pmu].environment()
    with_console = [*command, "-serial", "stdio"]
    return QemuProcess(lambda channel: (with_console, model | {"LAB_CHANNEL": str(channel)}),
                       inherit=[inherit])


def start(program: Path, machine: Machine, kernel: Kernel, initramfs: Initramfs) -> QemuProcess:
    image = kernel.image(machine.moves_kernel)
    arguments = machine.kernel_arguments() + " nokaslr" * (kernel.debug and not machine.moves_kernel)
    if kernel.debug and machine.stock:
        # While any counter counts, the model runs at a quarter of its speed, and this boot is long.
        arguments += " nmi_watchdog=0 sysctl.kernel.nmi_watchdog=1"
    command = [str(program), *machine.qemu_arguments()]
    for folder in qemu.firmware_folders():
        command += ["-L", str(folder)]
    # A restored machine needs these too, since they decide which ROMs it has.
    command += ["-kernel", str(image), "-append", arguments]

    def boot(folder: Path) -> None:
        _boot_and_save([*command, "-initrd", str(initramfs.archive())], machine, folder / "state")

    key = cache.digest(command, PMUS[machine.pmu], cache.stamp(image), initramfs.key)
    with (cache.entry("snapshots", key, boot, keep=48) / "state").open("rb") as state:
        return _run([*command, "-incoming", f"fd:{state.fileno()}"], machine, state.fileno())


def _boot_and_save(command: list[str], machine: Machine, state: Path) -> None:
    ours, theirs = socket.socketpair()
    with theirs:
        options = ["-S", "-chardev", f"socket,id=qmp,fd={theirs.fileno()}",
                   "-mon", "qmp,mode=control"]
        emulator = _run(command + options, machine, theirs.fileno())
    with ours, closing(emulator):
        ours.settimeout(BOOT_SECONDS)
        try:
            _save_when_booted(_Monitor(ours), state)
        except OSError as error:
            raise emulator.died(f"the guest did not boot ({error})") from error


def _save_when_booted(monitor: "_Monitor", state: Path) -> None:
    monitor.execute("qmp_capabilities")
    monitor.execute("migrate-set-capabilities",
                    capabilities=[{"capability": "events", "state": True}])
    monitor.execute("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
    monitor.execute("cont")
    monitor.wait_for("STOP")
    with state.open("wb") as file:
        monitor.execute("getfd", [file.fileno()], fdname="state")
    monitor.execute("migrate", uri="fd:state")
    while (status := monitor.wait_for("MIGRATION")["status"]) != "completed":
        if status == "failed":
            raise OSError(f"cannot write {state}")


class _Monitor:
    """A client of QEMU's machine protocol."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")

    def execute(self, command: str, descriptors: Sequence[int] = (), /, **arguments: object) -> None:
        request = json.dumps({"execute": command, "arguments": arguments}).encode()
        socket.send_fds(self._connection, [request], descriptors)

    def wait_for(self, event: str) -> Any:
        for message in map(json.loads, self._lines):
            if "error" in message:
                raise OSError(message["error"]["desc"])
            if message.get("event") == event:
                return message.get("data")
        raise OSError("QEMU exited")
