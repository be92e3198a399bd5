# SPDX-License-Identifier: GPL-2.0-or-later
"""A client of the device, whose system calls are made by device-server in the guest."""

import os
import struct
from collections.abc import Sequence
from ctypes import sizeof

from pmclab.guest import Guest

from . import abi

ARENA = 0x10000000  # Where device-server puts an ioctl's argument.

# Intel's encoding and fixed counter, AMD's encoding, and perf's type and config.
EVENTS = {
    "cycles": (0x3C, 0b10, 0x76, 0, 0),
    "instructions": (0xC0, 0b01, 0xC0, 0, 1),
    "branches": (0xC4, 0, 0xC2, 0, 4),
    "branch-misses": (0xC5, 0, 0xC3, 0, 5),
    "loads": (0x81D0, 0, 0x0129, 4, None),
    "stores": (0x82D0, 0, 0x0229, 4, None),
    "misses": (0x08D1, 0, 0xC860, 4, None),
}


class Refused(OSError):
    """CONFIGURE failed."""

    def __init__(self, number: int, config: abi.Config) -> None:
        self.reason = abi.Reason(config.reason)
        self.bad_event = config.bad_event
        super().__init__(number, f"{self.reason.name} for event {self.bad_event}")


def config_bytes(backend: str, events: Sequence[abi.Event], *, tgids: Sequence[int] = (),
                 cpus: Sequence[int] | None = None, **fields: int) -> bytes:
    """A pmcs_config, followed by what it points to."""
    listed = b"".join(map(bytes, events))
    processes = struct.pack(f"{len(tgids)}I", *tgids)
    mask = b"" if cpus is None else sum(1 << cpu for cpu in cpus).to_bytes(32, "little")
    start = ARENA + sizeof(abi.Config)
    config = abi.Config(
        size=sizeof(abi.Config), backend=abi.BACKENDS[backend], event_size=sizeof(abi.Event),
        event_count=len(events), events=start, tgid_count=len(tgids), tgids=start + len(listed),
        cpu_mask_bytes=len(mask), cpu_mask=start + len(listed) + len(processes))
    for name, value in fields.items():
        setattr(config, name, value)
    return bytes(config) + listed + processes + mask


def ioctl_request(number: int, argument: bytes = b"") -> str:
    return f"ioctl {number} {ARENA if argument else 0} {argument.hex()}"


class Device:
    """A failed call raises OSError with the guest's errno. Opening it for msr stops the NMI watchdog."""

    def __init__(self, guest: Guest, backend: str = "msr", *, name: str = "device",
                 user: bool = False, flags: int = 0) -> None:
        self.guest = guest
        self.backend = backend
        self.ring_bytes = 0
        self._pipe = f"/tmp/{name}"
        self.pid = int(guest.run(["device-server", self._pipe], user=user).stdout)
        self.call(f"open {flags}")
        if backend == "msr":
            guest.stop_watchdog()

    def try_call(self, request: str) -> tuple[int, bytes]:
        answer = self.guest.run(f"echo {request} >{self._pipe}.in; exec cat {self._pipe}.out")
        return struct.unpack_from("q", answer.stdout_bytes)[0], answer.stdout_bytes[8:]

    def call(self, request: str) -> bytes:
        result, data = self.try_call(request)
        if result < 0:
            raise OSError(-result, os.strerror(-result))
        return data

    def ioctl(self, number: int, argument: bytes = b"") -> bytes:
        return self.call(ioctl_request(number, argument))

    def caps(self) -> abi.Caps:
        return abi.Caps.from_buffer_copy(self.ioctl(abi.CAPS, bytes(abi.Caps(sizeof(abi.Caps)))))

    def reasons(self) -> dict[str, abi.Reason]:
        caps = self.caps()
        return {name: abi.Reason(caps.backends[i].reason) for name, i in abi.BACKENDS.items()}

    def event(self, name: str, flags: int = abi.USER | abi.KERNEL, *, groups: int = 1,
              **pace: int) -> abi.Event:
        """Encoded for this backend and the guest's PMU, alike on every core type."""
        intel, fixed, amd, perf_type, perf_config = EVENTS[name]
        config, fixed = (amd, 0) if self.guest.machine.pmu.startswith("amd") else (intel, fixed)
        if self.backend == "kernel" and perf_config is not None:
            config = perf_config
        event = abi.Event(flags=flags, groups=groups, **pace)
        for core_type in range(2):
            event.encodings[core_type] = abi.Encoding(abi.VALID, perf_type, config,
                                                      abi.ANY_COUNTER, fixed)
        return event

    def configure(self, *events: abi.Event, tgids: Sequence[int] = (),
                  cpus: Sequence[int] | None = None, **fields: int) -> None:
        argument = config_bytes(self.backend, events, tgids=tgids, cpus=cpus, **fields)
        result, data = self.try_call(ioctl_request(abi.CONFIGURE, argument))
        config = abi.Config.from_buffer_copy(data)
        if result < 0:
            raise Refused(-result, config)
        self.ring_bytes = config.ring_bytes

    def map(self, *cpus: int) -> None:
        for cpu in cpus or range(self.guest.machine.cpus):
            page = self.call(f"map {cpu} {self.ring_bytes}")
            assert struct.unpack_from("IIQ", page) == (cpu, abi.PAGE, self.ring_bytes)

    def start(self) -> None:
        self.ioctl(abi.START)

    def stop(self) -> None:
        self.call("rest")
        self.ioctl(abi.STOP)

    def select(self, group: int) -> None:
        self.ioctl(abi.SELECT_GROUP, struct.pack("II", 8, group))

    def set_rate(self, event: int = 0, *, frequency: int = 0, period: int = 0, reserved: int = 0) -> None:
        self.ioctl(abi.SET_RATE, struct.pack("4IQ", 24, event, frequency, reserved, period))

    def stats(self, cpu: int = abi.ALL_CPUS) -> abi.Stats:
        room, size = 16, sizeof(abi.EventStats)
        asked = abi.Stats(sizeof(abi.Stats), cpu, ARENA + sizeof(abi.Stats), size, room)
        data = self.ioctl(abi.STATS, bytes(asked) + bytes(room * size))
        stats = abi.Stats.from_buffer_copy(data)
        stats.events = [abi.EventStats.from_buffer_copy(data, sizeof(stats) + i * size)
                        for i in range(stats.event_count)]
        return stats

    def take(self) -> list[abi.Sample]:
        """Drains the mapped rings."""
        return list(abi.samples_in(self.call("take")))

    def sample(self, script: str) -> list[abi.Sample]:
        """Samples for as long as a script runs. The rings must be mapped, and big enough."""
        self.start()
        self.guest.run(script)
        self.stop()
        return self.take()

    def close(self) -> None:
        self.call("unmap")
        self.call("close")

    def reopen(self, backend: str | None = None) -> None:
        self.close()
        self.call("open")
        self.backend = backend or self.backend
