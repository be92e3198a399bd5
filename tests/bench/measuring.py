# SPDX-License-Identifier: GPL-2.0-or-later
"""What the benchmarks share: the programs, a command's cost, the workload, and a line of results."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parents[1] / "build"
BIN = Path(os.environ.get("PMCSAMPLE_BIN", BUILD / "bin"))
PMCCTL = BIN / "pmcctl"
MIB = 1 << 20

Cost = namedtuple("Cost", "seconds peak_bytes")


def output(*words):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True).stdout


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(*words):
    """The CPU time and peak memory of one run of a command, its children included."""
    before = children_seconds()
    # A direct child would count the memory of this process as its own.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, words)], check=True, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return Cost(children_seconds() - before, int(done.stderr.split()[-1]) * 1024)


@contextlib.contextmanager
def running(*words, cwd):
    """Keeps a command running, and ends it with all its children. Gives its pid."""
    process = subprocess.Popen([str(word) for word in words], cwd=cwd, start_new_session=True)
    try:
        yield str(process.pid)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def status_of(store):
    return json.loads(output(PMCCTL, "status", "--dir", store, "--format", "json"))


def wait_for_daemon(store):
    for _ in range(300):
        with contextlib.suppress(subprocess.CalledProcessError):
            return status_of(store)
        time.sleep(0.1)
    sys.exit("pmcd did not start")


@contextlib.contextmanager
def daemon(store, *flags):
    """A pmcd that answers, and that has none of this machine's configuration. Gives its pid."""
    command = [BIN / "pmcd", "--foreground", "--config", "/dev/null", "--dir", store, *flags]
    with running(*command, cwd="/") as pid:
        wait_for_daemon(store)
        yield pid


def running_loop(work):
    """g++, sqlite3 and xz, round and round."""
    return running(BENCH / "loop.sh", cwd=work)


def show(measure, ours, theirs, unit, target=None, most=None):
    """`target` bounds the ratio, and `most` our own figure."""
    ratio = ours / theirs
    line = f"{measure:<38}{ours:9.3f} against {theirs:9.3f} {unit:<6} {ratio:6.3f}"
    if target is not None:
        line += f" (at most {target:.3f}: {'met' if ratio <= target else 'MISSED'})"
    if most is not None:
        line += f" (ours at most {most}: {'met' if ours <= most else 'MISSED'})"
    print(line, flush=True)
