#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures the store beside perf: its growth, and a month of a large host."""

import argparse
import contextlib
import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BUILD, MIB, PMCCTL, cost_of, output, running_loop, show  # noqa: E402

MINUTE, HOUR, DAY = 60, 3600, 86400
LEVELS = ("windows", "minutes", "hours")
BUSY_HOST = BUILD / "tests/bin/busy_host"
BUILDS_MIB = 256


def cost(*words):
    """The medians of five runs: CPU seconds, and peak memory in bytes."""
    return tuple(statistics.median(column) for column in zip(*(cost_of(*words) for _ in range(5))))


def folder_size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def history_size(store):
    """Without the reports, of which a run has one pair however long it is, and without kept builds."""
    return folder_size(store) - folder_size(store / "reports") - folder_size(store / "builds")


def report(store, *flags):
    return json.loads(output(PMCCTL, "report", "--dir", store, "--idle", "--format", "json", *flags))


def growth(work, name, our_flags, perf_flags, seconds, warm_up):
    """Both tools sample the machine at once, after a first run of ours. Returns bytes a sample."""
    store, data = work / name, work / f"{name}.data"
    pace = ["-a", "-e", "cpu-clock", "-F", "1000"]
    with running_loop(work):
        output(PMCCTL, "record", "-o", store, "-a", "-e", "cpu-clock", "--stacks", "none", *warm_up)
        ours = [PMCCTL, "record", "-o", store, "--window", "10s", *pace, *our_flags]
        warm = history_size(store)
        perf = subprocess.Popen(["perf", "record", "-z", "-N", *pace, "-o", data, *perf_flags,
                                 "--", "sleep", str(seconds)], stderr=subprocess.DEVNULL)
        output(*ours, "--duration", seconds)
        perf.wait()
    our_samples = report(store, "--run", "last")["events"][0]["samples"]
    records = output("perf", "report", "-i", data, "--stats")
    perf_samples = int(re.search(r"SAMPLE events: +(\d+)", records)[1])
    print(f"{name}: {our_samples} samples beside perf's {perf_samples}; the first run took {warm} bytes")
    return (history_size(store) - warm) / our_samples, data.stat().st_size / perf_samples


def steady_growth(work, name, our_flags, perf_flags, seconds):
    """The first run meets as many functions as twenty measured ones would, and so fills our dictionaries."""
    return growth(work, name, our_flags, perf_flags, seconds, ["-F", 20000, "--duration", seconds])


def perf_report(data, keys):
    return cost("perf", "report", "-i", data, "--stdio", "--sort", keys)


def measure_flat(work, options):
    our_bytes, perf_bytes = steady_growth(work, "flat", ["--stacks", "none"], [], options.seconds)
    show("Growth", our_bytes, perf_bytes, "B/hit", 1 / 8)
    packed, jittered = map(float, output(BUILD / "tests/bin/jitter_cost", work / "flat").split())
    print(f"flat: the packed windows alone take {packed:.3f} B/hit")
    show("Growth with the module's jitter", our_bytes + jittered - packed, perf_bytes, "B/hit", 1 / 8)


def measure_new(work, options):
    """A run ends with an empty log, so the log's size at one moment can neither add growth nor hide it."""
    sizes = growth(work, "new", ["--stacks", "none"], [], options.seconds,
                   ["-F", 1000, "--window", "10s", "--duration", 20])
    show("Growth of a new store", *sizes, "B/hit", 0.18)


def measure_stacks(work, options):
    sizes = steady_growth(work, "stacks", ["--stacks", "unwind"], ["--call-graph", "dwarf"], options.seconds)
    show("Growth with stacks", *sizes, "B/hit", 1 / 20)


def repeat_last_hour(store, seconds, times):
    """Copies the rows that were written last, each copy `seconds` later than the one before."""
    with contextlib.closing(sqlite3.connect(store / "store.db")) as db:
        first, last = db.execute("SELECT id, last FROM hours ORDER BY id DESC").fetchone()
        for copy in range(1, times + 1):
            shift = dict(n=copy * (last - first + 1), t=copy * seconds * 10**9, first=first, last=last)
            for table, columns in (
                    ("hours", "last + :n, run, since + :t, until + :t, summary"),
                    ("windows", "last + :n, level, since + :t, until + :t, steady + :t, size, summary"),
                    ("details", "detail")):
                db.execute(f"INSERT INTO {table} SELECT id + :n, {columns} FROM {table} "
                           "WHERE id BETWEEN :first AND :last", shift)
            db.commit()


def busy_host(store, start, seconds, windows, generation, keep_windows=2 * DAY, keep_minutes=7 * DAY):
    """The command, for a store whose kept builds fill their share."""
    return BUSY_HOST, store, start, seconds, windows, generation, keep_windows, keep_minutes, BUILDS_MIB


def measure_rollups(work):
    """Every sample of two minutes, in the windows of a second that the daemon's memory allows such a host."""
    store, seconds = work / "minutes", 2 * MINUTE
    start = int(time.time()) // HOUR * HOUR
    steps = (busy_host(store, start, 1, seconds, 0),
             busy_host(store, start, 1, 0, 0, keep_windows=0),
             busy_host(store, start, 1, 0, 0, keep_windows=0, keep_minutes=0))
    for level, step in zip(LEVELS, steps):
        writing, maintaining, longest, peak = map(float, output(*step).split())
        whole, with_caller, callers = map(float, output(BUILD / "tests/bin/whole_stacks", store).split())
        print(f"{level}: {whole:.0%} of samples have their whole stack and {with_caller:.0%} their caller, "
              f"with {callers:.1f} frames; making them took {(writing + maintaining) / seconds:.1%} of a CPU "
              f"and {peak / MIB:.0f} MiB, and the longest step of maintenance {longest:.2f} s", flush=True)


def generate_month(store, end):
    """The writer makes a stretch of each age and rolls it up, and copies of it fill the time to the next.

    That leaves more minutes and windows than there is room for, so the writer has the last word.
    """
    def write(*stretch, **limits):
        output(*busy_host(store, *stretch, **limits))

    for generation, first_hour in enumerate(range(0, 710, 100)):
        write(end - 30 * DAY + first_hour * HOUR, 5 * MINUTE, 12, generation, keep_windows=0, keep_minutes=0)
        repeat_last_hour(store, HOUR, min(100, 710 - first_hour) - 1)
    write(end - 10 * HOUR, 10, 6, 7, keep_windows=0)
    repeat_last_hour(store, MINUTE, 10 * 60 - 5)
    write(end - 4 * MINUTE, 1, 10, 8)
    repeat_last_hour(store, 10, 22)
    write(end - 10, 1, 10, 8)


def measure_month(work):
    store = work / "month"
    generate_month(store, int(time.time()) // HOUR * HOUR)
    whole = report(store)
    print(f"month: {whole['sampled_seconds'] / DAY:.2f} days, {whole['events'][0]['samples']} samples, "
          f"{len(whole['events'][0]['rows'])} modules, {len(whole['gaps'])} gaps")
    with contextlib.closing(sqlite3.connect(store / "store.db")) as db:
        for level, count, size in db.execute("SELECT level, count(*), sum(size) FROM windows GROUP BY level"):
            print(f"month: {count} {LEVELS[level]} in {size / MIB:.0f} MiB")
    show("Month, size with builds", folder_size(store) / MIB + BUILDS_MIB, 1024, "MiB", 1)
    ours = cost(PMCCTL, "report", "--dir", store)
    show("Month by module, CPU time", ours[0], perf_report(work / "flat.data", "dso")[0], "s", 1)
    for key in ("function", "module", "container"):
        changes = cost(PMCCTL, "changes", "--dir", store, "--by", key)
        show(f"Month's changes by {key}, CPU time", changes[0], ours[0], "s", most=5)


def main():
    parts = ["flat", "new", "stacks", "rollups", "month"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="month needs flat, now or in --work")
    parser.add_argument("--seconds", type=int, default=60, help="the length of the warm-up, and of the run")
    parser.add_argument("--work", type=Path, help="keep the stores and recordings in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        work = options.work or Path(scratch)
        work.mkdir(exist_ok=True)
        if "flat" in (options.only or parts):
            measure_flat(work, options)
        if "new" in (options.only or parts):
            measure_new(work, options)
        if "stacks" in (options.only or parts):
            measure_stacks(work, options)
        if "rollups" in (options.only or parts):
            measure_rollups(work)
        if "month" in (options.only or parts):
            measure_month(work)


if __name__ == "__main__":
    main()
