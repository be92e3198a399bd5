# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the built programs as a user would. Reports are read through their JSON."""

import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PMCSAMPLE_BIN", ROOT / "build/bin"))
WORKLOADS = ROOT / "build/tests/bin"
PMCD = BIN / "pmcd"
PMCCTL = BIN / "pmcctl"
SYMBOLIZER = BIN / "pmc-symbolizer"
PATIENCE = 180
NOBODY = 65534


def run(*words, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    options.setdefault("timeout", PATIENCE)
    options.setdefault("text", True)
    result = subprocess.run([str(word) for word in words], capture_output=True, **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def pmcctl(*words, **options):
    return run(PMCCTL, *words, **options)


def report(store, *flags):
    words = ["report", "--dir", store, "--format", "json", "--limit", "0", *flags]
    return json.loads(pmcctl(*words).stdout)


def samples_by(store, key, *flags):
    """The first event's samples for each value of one --by key."""
    samples = {}
    for row in report(store, "--by", key, *flags)["events"][0]["rows"]:
        if row["samples"] > 0:
            samples[row[key]] = samples.get(row[key], 0) + row["samples"]
    return samples


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def wait_until_recording(store):
    """Until a recorder has stored a window. Give it a short --window."""
    def has_window():
        result = pmcctl("report", "--dir", store, "--format", "json", status=None)
        return result.returncode == 0 and json.loads(result.stdout)["windows"] > 0

    wait_until(has_window)


def assert_one_line(result, *parts):
    """A failure is one line on standard error, with a cause and a remedy."""
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1 and "; " in result.stderr, result.stderr
    for part in parts:
        assert part in result.stderr


class Daemon:
    """A pmcd in the background, started as a user starts it. Unless it is `capped`, its rate does not depend
    on what else the machine is doing."""

    def __init__(self, store, *flags, capped=False):
        self.store = store
        flags = flags if capped else ("--max-overhead", 100, *flags)
        self.messages = run(PMCD, "--dir", store, *flags).stderr
        self.pid = self.status()["pid"]
        self._process = os.pidfd_open(self.pid)

    def ask(self, request, *words, **options):
        return pmcctl(request, "--dir", self.store, *words, **options)

    def status(self):
        return json.loads(self.ask("status", "--format", "json").stdout)

    def send(self, number):
        signal.pidfd_send_signal(self._process, number)

    def ended(self, timeout=0):
        return bool(select.select([self._process], [], [], timeout)[0])

    def end(self, number=signal.SIGKILL):
        if not self.ended():
            self.send(number)
        assert self.ended(PATIENCE)
