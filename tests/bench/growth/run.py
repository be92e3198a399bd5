#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures every query, export and replay at a usual size and at ten times that, along each dimension."""

import argparse
import json
import random
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import MIB, PMCCTL, cost_of  # noqa: E402

SECOND = 10**9
START = 1_798_070_400 * SECOND
# Ten times the work may cost this much more, for sorting and for caches that it no longer fits in.
MOST_GROWTH = 15
# Smaller costs are mostly the program's start.
LEAST_SECONDS = 0.03


@dataclass(frozen=True)
class Size:
    windows: int = 20
    stacks: int = 500  # In each window, where each has one sample.
    depth: int = 12
    functions: int = 500
    modules: int = 10
    processes: int = 10  # In each window, and others in the next.
    markers: int = 1
    runs: int = 1


DIMENSIONS = {
    "windows": (Size(windows=300, stacks=30, functions=30), ["windows"]),
    "stacks": (Size(), ["stacks"]),
    "depth": (Size(depth=25), ["depth"]),
    "functions": (Size(windows=2, stacks=5000, functions=5000), ["functions", "stacks"]),
    "modules": (Size(windows=2, stacks=1000, functions=1000, modules=1000),
                ["modules", "functions", "stacks"]),
    "processes": (Size(stacks=200, processes=200), ["processes", "stacks"]),
    "markers": (Size(markers=100), ["markers"]),
    "runs": (Size(windows=1, stacks=30, functions=30, runs=30), ["runs"]),
}
QUERIES = [
    "report", "report --by function --format json", "report --by address --format csv",
    "report --by time,process --limit 0", "report --by thread,cpu --limit 0", "report --by run,container",
    "report --tree", "report --tree --depth 1", "report --callers f1", "report --under f1 --by function",
    "report --function nothing", "annotate f1", "changes", "changes --by process",
    "diff --base-dir BASE", "diff --base-dir BASE --by process --format json", "diff --base-dir BASE --tree",
    "export --format folded", "export --format pprof -o OUT", "export --format html -o OUT",
    "export --format html --base-dir BASE -o OUT",
]


def window_lines(size, number, build, dice):
    begin = START + number * 10 * SECOND
    first = number * size.processes
    yield {
        "type": "window", "samples": size.stacks, "from": begin, "monotonic_from": begin - START + SECOND,
        "duration": 10 * SECOND,
        "events": [dict(name="cycles", unit="count", period=1000, active=10 * SECOND, lost=[0] * 4)],
        "modules": [dict(kind="jit" if n == 1 else "file", identity=f"build-id:{build:08x}{n:032x}",
                         name=f"lib{n:x}-{build}.so", path=f"/gone/{n}") for n in range(size.modules)],
        "functions": [dict(module=n % size.modules, start=64 * n, size=64, name=f"f{n}(int)", named=True)
                      for n in range(size.functions)],
        "frames": [dict(function=n, offset=64 * n + 8) for n in range(size.functions)],
        # Stacks agree at their roots, and differ ever more towards their leaves.
        "stacks": [dict(frames=[dice.randrange(min(size.functions, 2 * level))
                                for level in range(size.depth, 0, -1)])
                   for _ in range(size.stacks)],
        "tasks": [dict(pid=n, tid=n, process=f"p{n}", thread="t", cgroup=f"/c{n}", container=f"c{n}")
                  for n in range(first + 1, first + size.processes + 1)],
        "markers": [dict(time=begin + n, name=f"m{n}", pid=1, uid=0) for n in range(size.markers)],
    }
    for n in range(size.stacks):
        yield dict(type="sample", time=begin - START + SECOND + n, cpu=n % 4, event=0, weight=1000,
                   mode="user",
                   context="task", task=n % size.processes, frame=n % size.functions, stack=n)


def write_stream(path, size, build):
    dice = random.Random(build)
    with path.open("w") as stream:
        for run in range(size.runs):
            numbers = range(run * (size.windows + 1), run * (size.windows + 1) + size.windows)
            lines = [dict(type="run", format="pmcsample-raw", version=1,
                          started=START + numbers[0] * 10 * SECOND,
                          host="generated", boot_id="1", source="perf", backend="perf",
                          scope="the whole machine")]
            lines += [line for number in numbers for line in window_lines(size, number, build, dice)]
            stream.writelines(json.dumps(line) + "\n" for line in [*lines, dict(type="end")])


def costs_at(work, size):
    work.mkdir()
    for build, name in enumerate(("BASE", "new")):
        write_stream(work / "stream", size, build)
        costs = {"replay": cost_of(PMCCTL, "replay", work / "stream", "-o", work / name)}
    for query in QUERIES:
        words = [work / word if word in ("BASE", "OUT") else word for word in query.split()]
        costs[query] = cost_of(PMCCTL, *words, "--dir", work / "new")
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=DIMENSIONS, action="append")
    parser.add_argument("--all", action="store_true", help="list every query, and not only the worst")
    options = parser.parse_args()
    for name in options.only or DIMENSIONS:
        usual, fields = DIMENSIONS[name]
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            small = costs_at(Path(scratch, "small"), usual)
            large = costs_at(Path(scratch, "large"),
                             replace(usual, **{f: 10 * getattr(usual, f) for f in fields}))
        growth = {query: (large[query].seconds / max(small[query].seconds, LEAST_SECONDS),
                          large[query].peak_bytes / small[query].peak_bytes) for query in small}
        for place, query in enumerate(sorted(growth, key=lambda query: -max(growth[query]))):
            time, memory = growth[query]
            verdict = "met" if max(time, memory) <= MOST_GROWTH else "MISSED"
            if options.all or place == 0 or verdict == "MISSED":
                print(f"{name:<10}{query:<48}{large[query].seconds:6.2f} s x{time:<5.1f}"
                      f"{large[query].peak_bytes / MIB:5.0f} MiB x{memory:<5.1f}"
                      f"(at most {MOST_GROWTH}: {verdict})", flush=True)


if __name__ == "__main__":
    main()
