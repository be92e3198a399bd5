# SPDX-License-Identifier: GPL-2.0-or-later
"""A running QEMU, with its console and the host's end of the channel to its guest."""

import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from .errors import GuestDied

# The command and the environment, given the descriptor of QEMU's end of the channel.
Invocation = Callable[[int], tuple[Sequence[str], Mapping[str, str] | None]]


class QemuProcess:
    def __init__(self, invocation: Invocation, *, inherit: Sequence[int] = (),
                 monitored: bool = False) -> None:
        """If it is monitored, standard input is the monitor's, and only standard error is the console."""
        self._console = tempfile.TemporaryFile("a+b")
        self.connection, theirs = socket.socketpair()
        with theirs:
            command, environment = invocation(theirs.fileno())
            self._process = subprocess.Popen(
                command, env=environment, bufsize=0,
                stdin=subprocess.PIPE if monitored else subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if monitored else self._console, stderr=self._console,
                pass_fds=[theirs.fileno(), *inherit], start_new_session=True)
        self.monitor = self._process.stdin

    @contextmanager
    def rationed(self, running: float, stopped: float) -> Iterator[None]:
        done = threading.Event()

        def ration() -> None:
            while not done.wait(running):
                self._process.send_signal(signal.SIGSTOP)
                time.sleep(stopped)
                self._process.send_signal(signal.SIGCONT)

        thread = threading.Thread(target=ration)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def died(self, reason: str) -> GuestDied:
        """Ends the process, and returns an error with the console's last words."""
        self._end()
        self._console.seek(0)
        lines = self._console.read().decode(errors="replace").splitlines()
        return GuestDied("\n".join([reason, *lines[-120:]]))

    def close(self) -> None:
        self._end()
        for file in (self.monitor, self.connection, self._console):
            if file:
                file.close()

    def _end(self) -> None:
        self._process.kill()
        self._process.wait()
