#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""The peak memory of pmcd and its symbolizer, as the run's length, the stacks, the functions and the
processes grow tenfold: through sampling, concurrent profiles over HTTP, and the final report.
It needs root."""

import argparse
import contextlib
import http.client
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1]), str(Path(__file__).resolve().parents[2] / "system")]
from many_functions import build_many_functions  # noqa: E402
from measuring import (BUILD, MIB, PMCCTL, cost_of, daemon, output, running, running_loop,  # noqa: E402
                       status_of)
from peaks import Peaks  # noqa: E402

PROGRAMS = BUILD / "tests/bin"
LIMITS = {"none": 64, "unwind": 192}
PROFILES = ["since=1h", "since=1h&by=address,tid&limit=0", "seconds=2"]
ROW = "{:<44}{:>9}{:>7}{:>8}{:>7}{:>6}{:>8}{:>7}{:>7}  {}"


def fetch_profile(address, parameters):
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/debug/pprof/profile?" + parameters)
        response = connection.getresponse()
        body = response.read()
    if response.status != 200:
        sys.exit(f"{parameters} got {response.status}: {body.decode()}")


def seconds_of(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


@contextlib.contextmanager
def until_input_ends(*words):
    """For the workloads that say when they are ready, and clear up when their input is closed."""
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
        if not load.stdout.readline():
            sys.exit(f"{words[0]} did not start")
        yield


def perf_peak(work, seconds, stacks, frequency):
    """The higher of the peaks of perf record and perf report."""
    data = work / "perf.data"
    record = cost_of("perf", "record", "-N", "-o", data, "-a", "-e", "cpu-clock", "-F", frequency,
                     *([] if stacks == "none" else ["-g"]), "--", "sleep", seconds)
    report = cost_of("perf", "report", "-i", data, "--stdio", "--sort", "dso,sym", "--no-inline",
                     "--no-children", "-g", "caller")
    data.unlink()
    return max(record.peak_bytes, report.peak_bytes)


def measure(work, title, workload, seconds, stacks, frequency=997, flags=(), peer=True):
    """The workload starts after the daemon, and still runs while the profiles are made."""
    store = Path(tempfile.mkdtemp(dir=work))
    with (daemon(store, "--start", "--listen", 0, "-e", "cpu-clock", "-F", frequency, "--stacks", stacks,
                 *flags) as pid,
          contextlib.ExitStack() as load):
        with Peaks(pid) as peaks, ThreadPoolExecutor(len(PROFILES)) as clients:
            address = status_of(store)["listen"]
            load.enter_context(workload)
            time.sleep(seconds)
            output(PMCCTL, "mark", "--dir", store, "measured")  # It ends the open window.
            asking = seconds_of(lambda: list(clients.map(fetch_profile, [address] * len(PROFILES), PROFILES)))
            stopping = seconds_of(lambda: output(PMCCTL, "stop", "--dir", store))
        samples = status_of(store)["samples"]
        theirs = f"{perf_peak(work, seconds, stacks, frequency) / MIB:.0f}" if peer else ""
    total, limit = (peaks.own + peaks.workers) / MIB, LIMITS[stacks]
    print(ROW.format(title, samples, f"{peaks.own / MIB:.1f}", f"{peaks.workers / MIB:.1f}", f"{total:.1f}",
                     theirs, f"{asking:.1f}", f"{stopping:.1f}", limit,
                     "met" if total <= limit else "MISSED"), flush=True)


def measure_length(work, seconds):
    for length in (seconds, 10 * seconds):
        measure(work, f"Changing stacks of 200 frames, {length} s",
                running(PROGRAMS / "random_calls", 200, cwd=work), length, "unwind", peer=length == seconds)


@contextlib.contextmanager
def loop_and_churn(work):
    """The loop runs beside a stream of short processes, some of them from files that are new."""
    shares = PROGRAMS / "shares"
    churn = (f"while :; do cp {shares} new; echo $((n += 1)) >>new; ./new 2; rm new; "
             f"for i in 1 2 3 4 5 6 7 8 9; do {shares} 1; done; sleep 0.02; done >/dev/null")
    with running_loop(work), running("sh", "-c", churn, cwd=work):
        yield


def measure_churn(work, seconds):
    for length in (seconds, 10 * seconds):
        measure(work, f"Short processes, 10 kHz, {length} s, no stacks", loop_and_churn(work), length, "none",
                10000, peer=length == seconds)


def measure_stacks(work, seconds):
    measure(work, "Changing stacks of 200 frames, 10 kHz", running(PROGRAMS / "random_calls", 200, cwd=work),
            2 * seconds, "unwind", 10000, peer=False)
    measure(work, "Changing stacks of 2,000 frames", running(PROGRAMS / "random_calls", 2000, cwd=work),
            2 * seconds, "unwind", flags=["--stack-depth", 2048, "--stack-bytes", 65000], peer=False)


def measure_functions(work, seconds):
    for count, length, peer in [(2_000_000, seconds, True), (2_000_000, 10 * seconds, False),
                                (20_000_000, seconds, False)]:
        program = work / f"functions{count}"
        if not program.exists():
            build_many_functions(program, count)
        measure(work, f"{count:,} functions, {length} s, no stacks", running(program, 1e6, cwd=work), length,
                "none", peer=peer)
    program.unlink()


def measure_processes(work, seconds):
    for count, stacks in [(500, "none"), (5000, "none"), (5000, "unwind")]:
        measure(work, f"{count:,} processes, {'no ' if stacks == 'none' else ''}stacks",
                until_input_ends(PROGRAMS / "crowd", "execed", count), seconds, stacks, peer=stacks == "none")


def measure_runtimes(work, seconds):
    for count in (300, 3000):
        measure(work, f"{count:,} runtimes with maps, no stacks",
                until_input_ends(PROGRAMS / "runtimes", count, 200, 1, 2 * count), seconds, "none")


def main():
    parts = {"length": measure_length, "churn": measure_churn, "stacks": measure_stacks,
             "functions": measure_functions, "processes": measure_processes, "runtimes": measure_runtimes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--seconds", type=int, default=5, help="the length of the short runs")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the workloads are ended too.
    print(ROW.format("Peaks in MiB", "Samples", "pmcd", "Workers", "Both", "perf", "HTTP s", "Stop s",
                     "Limit", ""))
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.only or parts:
            parts[name](Path(work), arguments.seconds)


if __name__ == "__main__":
    main()
