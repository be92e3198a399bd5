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


def growth(work, name, our_flags, perf_flags, options):
    """Both tools sample the machine at once, in steady state. Returns bytes a sample."""
    store, data = work / name, work / f"{name}.data"
    seconds, pace = options.seconds, ["-a", "-e", "cpu-clock", "-F", "1000"]
    with running_loop(work):
        # This meets as many functions as twenty such runs would, and so fills our dictionaries.
        output(PMCCTL, "record", "-o", store, "-a", "-e", "cpu-clock", "-F", 20000, "--stacks", "none",
               "--duration", seconds)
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


def perf_report(data, keys):
    return cost("perf", "report", "-i", data, "--stdio", "--sort", keys)


def measure_flat(work, options):
    our_bytes, perf_bytes = growth(work, "flat", ["--stacks", "none"], [], options)
    show("Growth", our_bytes, perf_bytes, "B/hit", 1 / 8)
    packed, jittered = map(float, output(BUILD / "tests/bin/jitter_cost", work / "flat").split())
    print(f"flat: the packed windows alone take {packed:.3f} B/hit")
    show("Growth with the module's jitter", our_bytes + jittered - packed, perf_bytes, "B/hit", 1 / 8)


def measure_stacks(work, options):
    sizes = growth(work, "stacks", ["--stacks", "unwind"], ["--call-graph", "dwarf"], options)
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


def generate_month(store, end):
    """The writer makes a stretch of each age and rolls it up, and copies of it fill the time to the next.

    That leaves more minutes and windows than there is room for, so the writer has the last word.
    """
    def write(start, seconds, windows, generation, **limits):
        ages = [limits.get("keep_windows", 2 * DAY), limits.get("keep_minutes", 7 * DAY)]
        output(BUILD / "tests/bin/busy_host", store, start, seconds, windows, generation, *ages)

    for generation, day in enumerate(range(30, 2, -4)):
        write(end - day * DAY, 15 * MINUTE, 4, generation, keep_windows=0, keep_minutes=0)
        repeat_last_hour(store, HOUR, 4 * 24 - 1)
    write(end - 2 * DAY, MINUTE, 60, 7, keep_windows=0)
    repeat_last_hour(store, HOUR, 46)
    write(end - HOUR, 10, 6, 8)
    repeat_last_hour(store, MINUTE, 58)
    write(end - MINUTE, 10, 6, 8)


def measure_month(work):
    store = work / "month"
    generate_month(store, int(time.time()) // HOUR * HOUR)
    whole = report(store)
    print(f"month: {whole['sampled_seconds'] / DAY:.2f} days, {whole['events'][0]['samples']} samples, "
          f"{len(whole['events'][0]['rows'])} modules, {len(whole['gaps'])} gaps")
    with contextlib.closing(sqlite3.connect(store / "store.db")) as db:
        for level, count, size in db.execute("SELECT level, count(*), sum(size) FROM windows GROUP BY level"):
            print(f"month: {count} {('windows', 'minutes', 'hours')[level]} in {size / MIB:.0f} MiB")
    show("Month, size", folder_size(store) / MIB, 1024, "MiB", 1)
    ours = cost(PMCCTL, "report", "--dir", store)
    show("Month by module, CPU time", ours[0], perf_report(work / "flat.data", "dso")[0], "s", 1)
    for key in ("function", "module", "container"):
        changes = cost(PMCCTL, "changes", "--dir", store, "--by", key)
        show(f"Month's changes by {key}, CPU time", changes[0], ours[0], "s", most=5)


def main():
    parts = ["flat", "stacks", "month"]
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
        if "stacks" in (options.only or parts):
            measure_stacks(work, options)
        if "month" in (options.only or parts):
            measure_month(work)


if __name__ == "__main__":
    main()
