# SPDX-License-Identifier: GPL-2.0-or-later
"""The peak memory of a process, and of the symbolizer's workers that it starts."""

import re
import threading
from pathlib import Path

PAUSE = 0.005


def high_water(pid, name=None):
    """In bytes. It is 0 for a process that has gone, or that has another name than `name`."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    found = re.search(r"^VmHWM:\s+(\d+)", status, re.MULTILINE)
    return int(found[1]) * 1024 if found and (name is None or name in status.split("\n")[0]) else 0


def children(pid):
    found = []
    try:
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += (task / "children").read_text().split()
    except OSError:
        pass  # A thread or the process has just ended. The next look sees what is left.
    return found + [descendant for child in found for descendant in children(child)]


class Peaks:
    """Workers are short-lived, so it reads their high-water marks every 5 ms. `workers` is the most that
    those which lived at one time have reached, each at its own peak."""

    def __init__(self, pid):
        self.pid = pid
        self.own = self.workers = 0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def _watch(self):
        while not self._ended.wait(PAUSE):
            # Until its exec, a child has its parent's name and figures.
            self.workers = max(self.workers, sum(high_water(pid, "symbolizer") for pid in children(self.pid)))
            self.own = max(self.own, high_water(self.pid))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()
        self.own = max(self.own, high_water(self.pid))
