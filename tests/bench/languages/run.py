#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Python's frames beside py-spy's at one rate, and the service's memory beside 50 interpreters.
It needs root, and micromamba for py-spy."""

import argparse
import contextlib
import json
import os
import random
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(BENCH), str(BENCH / "memory"), str(BENCH.parent)]
from conda import from_conda_forge  # noqa: E402
from languages import compile_java  # noqa: E402
from measuring import MIB, PMCCTL, children_seconds, daemon, output, running, show  # noqa: E402
from peaks import Peaks  # noqa: E402

TARGET = [sys.executable, Path(__file__).with_name("target.py")]


@contextlib.contextmanager
def target():
    """Gives its pid, and a function that has it work and returns how long that took."""
    with subprocess.Popen(TARGET, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        def work(rounds):
            print(rounds, file=process.stdin, flush=True)
            return float(process.stdout.readline())
        work(1)
        yield process.pid, work


def watched(command, work, rounds):
    """The seconds that the work takes, and the CPU seconds of the profiler, with its start and its output."""
    if command is None:
        return work(rounds), 0
    before = children_seconds()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as profiler:
        time.sleep(0.7)
        seconds = work(rounds)
        profiler.send_signal(signal.SIGINT)
    return seconds, children_seconds() - before


def beside_py_spy(folder, rate, repeats):
    py_spy = from_conda_forge("py-spy") / "bin/py-spy"
    with target() as (pid, work):
        rounds = round(4 / work(1))
        spy = [py_spy, "record", "-p", pid, "-r", rate, "-f", "raw", "-o", folder / "spy"]
        commands = {"alone": None,
                    "ours": [PMCCTL, "record", "-e", "cpu-clock", "-F", rate, "-p", pid, "-o",
                             folder / "store"],
                    "py-spy": spy, "py-spy --native": [*spy, "--native"],
                    "py-spy --nonblocking": [*spy, "--nonblocking"]}
        results = {name: [] for name in commands}
        for _ in range(repeats):
            for name in random.sample(list(commands), len(commands)):
                results[name].append(watched(commands[name], work, rounds))
    alone = [seconds for seconds, _ in results.pop("alone")]
    print(f"At {rate} Hz, medians of {repeats} rounds of {statistics.median(alone):.1f} s")
    slowdown = {name: 100 * statistics.median(seconds / base - 1 for (seconds, _), base in zip(runs, alone))
                for name, runs in results.items()}
    cpu = {name: statistics.median(seconds for _, seconds in runs) for name, runs in results.items()}
    for peer in list(results)[1:]:
        target_ratio = 1 if peer == "py-spy" else None
        print(f"Slowdown, {peer:<28}{slowdown['ours']:+8.1f}% against {slowdown[peer]:+8.1f}%")
        show(f"CPU, {peer}", cpu["ours"], cpu[peer], "s", target_ratio)


def beside_many(folder, seconds, capped):
    """40 Pythons that each run thousands of functions, and 10 JVMs.

    Under the cap, each has a share of the CPUs that equals the daemon's, as containers do. Without it, the
    daemon needs more than such a share of two CPUs, so they all have one together."""
    java = ["java", "-Xmx32m", "-cp", compile_java(folder / "classes"), "shop.Split", "calls", 600]
    commands = [shlex.join(map(str, ["prlimit", "--data=1000000000", "nice", *command]))
                for command in 40 * [[*TARGET, "forever"]] + 10 * [java]]
    store = folder / f"many-{capped}"
    flags = [] if capped else ["-F", 997, "--max-overhead", 100]
    with daemon(store, "--start", "-e", "cpu-clock", *flags) as pid, Peaks(pid) as peaks:
        with contextlib.ExitStack() as load:
            for script in commands if capped else [" & ".join([*commands, "wait"])]:
                load.enter_context(running("sh", "-c", script, cwd=folder))
            time.sleep(seconds)
            output(PMCCTL, "stop", "--dir", store)
    rows = json.loads(output(PMCCTL, "report", "--dir", store, "--frames", "language", "--format", "json"))
    share = sum(row["share"] for row in rows["events"][0]["rows"] if row["module"] in ("[python]", "[java]"))
    peak = (peaks.own + peaks.workers) / MIB
    print(f"Beside 50 runtimes for {seconds} s {'under the cap' if capped else 'at 997 Hz'}, pmcd and its "
          f"symbolizer take {peak:.0f} MiB at most (192 at most: {'met' if peak <= 192 else 'MISSED'}); "
          f"{share:.0%} of samples have their frames")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=60, help="beside the 50 runtimes")
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("this benchmark needs root")
    with tempfile.TemporaryDirectory() as folder:
        for rate in (100, 997) if options.repeats else ():
            beside_py_spy(Path(folder), rate, options.repeats)
        for capped in (True, False):
            beside_many(Path(folder), options.seconds, capped)


main()
