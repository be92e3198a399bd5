# SPDX-License-Identifier: GPL-2.0-or-later
"""A running guest: files in, commands run, output and the kernel's log out."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import programs
from .channel import MAX_PAYLOAD, Channel, Kind
from .errors import CommandFailed, GuestDied, KernelWarning, LabError
from .kernel import Kernel
from .kernel_log import KernelLog
from .machine import Machine
from .process import QemuProcess

DEFAULT_SECONDS = 600.0
USER_ID = 1000
OUT_OF_TREE_TAINT = 1 << 12
# kmemleak reports a block only once it is 5 s old and two scans have found it unchanged. The first may be
# interrupted: it then skips the slow search for pointers, and still notes each block's checksum.
SCAN_FOR_LEAKS = """
    cd /sys/kernel/debug; sleep 5 & echo scan >kmemleak & sleep 0.3; kill $! || true; wait
    echo scan >kmemleak; cat kmemleak"""

Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class Result:
    status: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.stdout_bytes)


class Guest:
    """The guest's clock runs only during a call: to let time pass, run `sleep` in it."""

    def __init__(self, machine: Machine, kernel: Kernel, emulator: QemuProcess, channel: Channel,
                 present: Iterable[str]) -> None:
        self.machine = machine
        self.kernel = kernel
        self._emulator = emulator
        self._channel = channel
        self._log = KernelLog()
        self._present = set(present)
        self._alive = True

    def run(self, command: str | Sequence[str | Path], *, check: bool = True, user: bool = False,
            timeout: float = DEFAULT_SECONDS) -> Result:
        """Runs a script with `sh -e`, or a list of arguments as it is."""
        words = ["sh", "-ec", command] if isinstance(command, str) else command
        output, errors = bytearray(), bytearray()
        try:
            status = self.stream(words, output.extend, errors.extend, user=user, timeout=timeout)
        except GuestDied as error:
            error.add_note(f"while running: {command}\n{_last_words(output, errors)}")
            raise
        self.check_log()
        if check and status != 0:
            raise CommandFailed(f"status {status} from: {command}\n{_last_words(output, errors)}")
        return Result(status, bytes(output), bytes(errors))

    def stream(self, words: Sequence[str | Path], output: Sink, errors: Sink, *,
               user: bool = False, timeout: float = DEFAULT_SECONDS) -> int:
        """Runs a command, passing on its output as it comes, and returns its status."""
        payload = b"".join(os.fsencode(word) + b"\0" for word in words)
        if len(payload) > MAX_PAYLOAD:
            raise LabError(f"a command may take {MAX_PAYLOAD} bytes: put the rest in a file")
        sinks = {Kind.STANDARD_OUTPUT: output, Kind.STANDARD_ERROR: errors}
        return self._request(Kind.RUN, payload, USER_ID if user else 0, sinks, timeout)

    def write(self, path: str, contents: bytes | str, mode: int = 0o644) -> None:
        """Makes a file, and its folders. A relative path starts at root's working folder."""
        data = contents.encode() if isinstance(contents, str) else contents
        try:
            self._request(Kind.CREATE, os.fsencode(os.path.join("/root", path)), mode)
            for start in range(0, len(data), MAX_PAYLOAD):
                self._request(Kind.APPEND, data[start:start + MAX_PAYLOAD])
        except OSError as error:
            raise LabError(f"cannot write {path} in the guest: {error.strerror}") from error

    def read(self, path: str) -> bytes:
        return self.run(["cat", path]).stdout_bytes

    def put(self, source: Path, path: str) -> None:
        """Copies a file or a folder's files, and the libraries that programs among them need."""
        if source.is_dir():
            for child in sorted(source.iterdir()):
                if child.is_file() or (child.is_dir() and not child.is_symlink()):
                    self.put(child, f"{path}/{child.name}")
            return
        self.write(path, source.read_bytes(), source.stat().st_mode & 0o777)
        for place, library in self.machine.toolchain.libraries(source).items():
            if place not in self._present:
                self._present.add(place)
                self.write(place, library.read_bytes(), 0o755)

    def install(self, *sources: Path | str) -> None:
        """Puts programs on the guest's PATH. A string names one that `make tests` builds."""
        for source in sources:
            program = programs.test_program(source) if isinstance(source, str) else source
            self.machine.toolchain.check_runs(program)
            self.put(program, f"/usr/local/bin/{program.name}")

    def install_c(self, *sources: Path, flags: Sequence[str] = ()) -> None:
        """Compiles a program, named after its first source, and puts it on the guest's PATH."""
        self.install(programs.compile_c(sources, flags, self.machine.toolchain))

    def install_module(self, source: Path) -> None:
        """Builds NAME.c for this kernel and leaves NAME.ko, not loaded, in the working folder."""
        module = programs.compile_module(self.kernel, source)
        self.write(module.name, module.read_bytes())

    def modprobe(self, name: str, *parameters: str) -> None:
        """Loads one of the kernel's own modules, and those that it needs."""
        modules = self.kernel.module_with_dependencies(name)
        loaded = [line.split()[0] for line in self.read("/proc/modules").decode().splitlines()]
        for position, (module, contents) in enumerate(modules.items(), start=1):
            if module not in loaded:
                path = f"/lib/modules/{module}.ko"
                self.write(path, contents)
                self.run(["insmod", path, *(parameters if position == len(modules) else ())])

    def stop_watchdog(self) -> None:
        """Frees the counter that a stock kernel keeps, as the msr backend needs."""
        self.run("cd /proc/sys/kernel; if grep -qs 1 nmi_watchdog; then echo 0 >nmi_watchdog; fi")

    def stop_perfs_throttle(self) -> None:
        """An emulated NMI takes long by the clock, for which a stock kernel lowers perf's highest rate."""
        self.run("echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent")

    def rationed(self, running: float, stopped: float) -> AbstractContextManager[None]:
        """Within it the guest runs and stands still by turns, of these seconds, as on a crowded host."""
        return self._emulator.rationed(running, stopped)

    def set_clock(self, seconds: float) -> None:
        self._request(Kind.SET_CLOCK, value=int(seconds))

    def kernel_log(self) -> str:
        """All of it, from the boot to now."""
        self.run(["true"])
        return self._log.text()

    def expect_warning(self, pattern: str) -> None:
        """From now on, log lines that match this regular expression are no failure."""
        self._log.expect(pattern)

    def check_log(self) -> None:
        trouble = self._log.take_trouble()
        if trouble:
            raise KernelWarning(f"the guest's kernel logged a warning:\n{trouble}")

    def finish(self) -> None:
        """Ends the guest, and fails if its kernel's log is not clean."""
        try:
            if self._alive:
                self.run(["true"])
                if self.kernel.debug:
                    self._check_leaks()
        finally:
            self.close()

    def _check_leaks(self) -> None:
        if not int(self.read("/proc/sys/kernel/tainted")) & OUT_OF_TREE_TAINT:
            return
        if b"[none]" not in self.read("/sys/kernel/security/lockdown"):
            return  # It forbids the scan, and cannot be lifted.
        # What a session loses shows only when it has ended. And with no counter running, the scan is quicker.
        self.run("kill -9 -1 || true; sleep 0.2")
        self.stop_watchdog()
        self.expect_warning("suspected memory leak")  # The report says more.
        leaks = self.run(SCAN_FOR_LEAKS).stdout
        if leaks:
            raise KernelWarning(f"the guest's kernel leaked memory:\n{leaks[:8000]}")

    def close(self) -> None:
        self._alive = False
        self._emulator.close()

    def _request(self, kind: Kind, payload: bytes = b"", value: int = 0,
                 sinks: dict[Kind, Sink] | None = None, timeout: float = DEFAULT_SECONDS) -> int:
        if not self._alive:
            raise GuestDied("the guest has ended")
        sinks = {Kind.KERNEL_LOG: self._log.add, **(sinks or {})}
        deadline = time.monotonic() + timeout
        self._alive = False  # Until the answer is in: an interrupted exchange cannot be resumed.
        while True:
            try:
                if kind not in sinks:
                    self._channel.send(kind, payload, value, deadline)
                kind, payload, value = self._channel.receive(deadline)
            except TimeoutError:
                raise self._emulator.died(f"the guest hung: no end after {timeout:g} s") from None
            except ConnectionError:
                raise self._emulator.died("the guest panicked or powered off") from None
            if kind not in sinks:
                break
            sinks[kind](payload)
        self._alive = True
        if kind == Kind.FAILED:
            raise OSError(value, os.strerror(value))
        return value


def _last_words(output: bytearray, errors: bytearray) -> str:
    return (output[-4000:] + errors[-4000:]).decode(errors="replace")
