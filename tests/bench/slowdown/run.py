#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""How much longer a compile and a database take under the default service, and under perf at its rate."""

import argparse
import contextlib
import math
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from measuring import BENCH, PMCCTL, daemon, output, status_of  # noqa: E402

CPUS = os.cpu_count()
AS_NOBODY = ["setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups"]
PERF_FLAGS = {"perf record -g": ["-g"], "perf record --call-graph dwarf": ["--call-graph", "dwarf"]}
SERVICE = "The default service"


@contextlib.contextmanager
def compiler(_work):
    """One g++ for each CPU."""
    command = ["/usr/bin/g++", "-O2", "-S", "-o", "/dev/null", BENCH / "unit.cpp"]

    def work():
        for job in [subprocess.Popen(command) for _ in range(CPUS)]:
            job.wait()
    yield work


@contextlib.contextmanager
def database(work):
    """PostgreSQL answers pgbench's queries from memory, with two clients for each CPU."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    if not found:
        sys.exit("the database's part needs PostgreSQL: run scripts/install-packages bench")
    programs, data = found[-1].parent, work / "postgres"
    data.mkdir()
    shutil.chown(data, 65534)
    output(*AS_NOBODY, programs / "initdb", "-D", data, "-U", "bench")
    control = [*AS_NOBODY, programs / "pg_ctl", "-D", data, "-l", data / "log"]
    output(*control, "-o", f"-c listen_addresses= -k {data}", "start")
    pgbench = [programs / "pgbench", "-h", data, "-U", "bench"]
    try:
        output(*pgbench, "-i", "-s", 5, "postgres")
        yield lambda: output(*pgbench, "-n", "-S", "-c", 2 * CPUS, "-j", CPUS, "-t", 20000, "postgres")
    finally:
        output(*control, "stop")


def seconds_of(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def under_the_service(folder, work):
    """The time, and the rate that the cap allowed. The work begins at any point of a window."""
    store = folder / "store"
    with daemon(store, "--start", "--share-counters"):
        settled = time.monotonic() + random.uniform(4, 14)
        while time.monotonic() < settled:
            work()
        before = status_of(store)["overhead"]["rates"][0]["frequency"]
        seconds = seconds_of(work)
        after = status_of(store)["overhead"]["rates"][0]["frequency"]
        output(PMCCTL, "stop", "--dir", store)
    return seconds, (before + after) // 2


def under_perf(folder, work, flags, rate):
    data = folder / "perf.data"
    command = ["perf", "record", "-q", "-a", "-N", "-B", "-F", str(rate), *flags, "-o", data]
    with subprocess.Popen(command) as perf:
        try:
            # It has read /proc by then. Work fills the wait, as it does before the other runs.
            work()
            return seconds_of(work)
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()
            data.unlink()


def interval(ratios):
    """The geometric mean's 95% interval, by the bootstrap."""
    logs = [math.log(ratio) for ratio in ratios]
    means = sorted(statistics.fmean(random.choices(logs, k=len(logs))) for _ in range(10000))
    return [100 * math.expm1(mean) for mean in (statistics.fmean(logs), means[250], means[-251])]


def measure(title, folder, work, rounds):
    """Each run is compared with the mean of the undisturbed runs just before and after it."""
    ratios = {name: [] for name in (SERVICE, *PERF_FLAGS)}
    rates = [under_the_service(folder, work)[1]]
    before = seconds_of(work)
    for _ in range(rounds):
        for name in random.sample(list(ratios), len(ratios)):
            if name == SERVICE:
                seconds, rate = under_the_service(folder, work)
                rates.append(rate)
            else:
                seconds = under_perf(folder, work, PERF_FLAGS[name], rates[-1])
            after = seconds_of(work)
            ratios[name].append(2 * seconds / (before + after))
            before = after
    print(f"{title}: {before:.1f} s alone, sampled at {min(rates)} to {max(rates)} Hz, median "
          f"{statistics.median(rates):.0f}")
    for name, found in ratios.items():
        print("  {:<32}{:+6.1f}% ({:+.1f} to {:+.1f})".format(name, *interval(found)), flush=True)


def main():
    loads = {"compile": compiler, "database": database}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=loads)
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    random.seed(1)
    for name in arguments.only or loads:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            with loads[name](Path(folder)) as work:
                measure(name.capitalize(), Path(folder), work, arguments.rounds)


if __name__ == "__main__":
    main()
