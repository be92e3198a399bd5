# SPDX-License-Identifier: GPL-2.0-or-later
"""--max-overhead: the rate falls, and the figures stay right. A benchmark shows that the cap holds."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from product import NOBODY, PMCD, WORKLOADS, assert_one_line, pmcctl, report, run, wait_until

CLOCK = ["-e", "cpu-clock", "--start"]
# No machine can keep within this.
TINY = ["--max-overhead", "0.00001"]


def rate_of(status):
    [rate] = status["overhead"]["rates"]
    return rate


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


@pytest.mark.parametrize("flags, cap", [
    ([], 1), (["-F", "997"], None), (["-c", "1M"], None), (["-F", "99", "--max-overhead", "2.5%"], 2.5),
])
def test_the_cap_is_one_percent_unless_a_rate_is_given(store, start_daemon, flags, cap):
    daemon = start_daemon(store, *CLOCK, *flags, capped=True)
    overhead = daemon.status()["overhead"]
    assert (overhead["max_percent"], overhead["estimated"]) == (cap, True)
    text = daemon.ask("status").stdout
    assert (f"a cap of {cap}%" if cap else "no cap") in text and "(an estimate)" in text
    daemon.ask("stop")
    assert daemon.status()["overhead"] is None


@pytest.mark.parametrize("typed", ["0", "101", "-1", "much", "nan"])
def test_a_cap_that_is_none_is_refused(store, typed):
    assert_one_line(run(PMCD, "--dir", store, f"--max-overhead={typed}", status=2), typed)


def test_stacks_are_taken_by_default(store, start_daemon):
    daemon = start_daemon(store, *CLOCK, "-p", os.getpid(), capped=True)
    run(WORKLOADS / "shares", 500)
    daemon.ask("stop")
    folded = pmcctl("export", "--dir", store, "--format", "folded", "--function", "sixty").stdout.splitlines()
    assert folded and all(";_start;" in line and ";main;" in line for line in folded)


@pytest.mark.threads
@pytest.mark.parametrize("user", [0, NOBODY], ids=["whole-cpus", "inherited-events"])
@pytest.mark.parametrize("rate, least", [
    (["-F", "5000"], {"frequency": 19, "period": None}),
    (["-c", "250k"], {"frequency": None, "period": 10**9 // 19}),
], ids=["frequency", "period"])
def test_totals_stay_right_while_the_rate_falls_to_19_hz(root, open_folder, spawn, user, rate, least):
    if user and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("ordinary users may not sample here")
    shutil.copy(PMCD, open_folder)
    store = open_folder / "store"
    how = dict(cwd=open_folder, user=user, group=user, extra_groups=[], text=True)
    # The first child inherits its events before the rate falls, and the second after.
    shell = spawn("sh", "-c", "while read -r turns; do ./shares $turns; done", stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE, **how)
    spawn("./pmcd", "--foreground", "--dir", store, *CLOCK, "-p", shell.pid, *rate, *TINY, **how)

    def status():
        answer = pmcctl("status", "--dir", store, "--format", "json", status=None)
        return json.loads(answer.stdout) if answer.returncode == 0 else None

    def spin():
        print(1500, file=shell.stdin, flush=True)
        return int(shell.stdout.readline()) / 1e9

    wait_until(status)
    used = spin()
    wait_until(lambda: rate_of(status()) == {"event": "cpu-clock", **least, "lowered": True})
    pmcctl("mark", "--dir", store, "slow")
    used_slowly = spin()
    pmcctl("shutdown", "--dir", store)

    def sampled(*flags):
        [row] = [row for row in report(store, *flags)["events"][0]["rows"] if row["module"] == "shares"]
        return row["total"] / 1e9, row["samples"]

    # On a busy CPU it is chance whether a sample finds the program, so four standard deviations are allowed.
    seconds, samples = sampled("--since", "mark:slow")
    assert samples == pytest.approx(19 * used_slowly, abs=4 * (19 * used_slowly) ** 0.5)
    assert seconds == pytest.approx(samples / 19, rel=1e-3)
    assert sampled()[0] == pytest.approx(used + used_slowly, abs=4 * ((used + used_slowly) / 19) ** 0.5)


def test_a_busy_cpu_reads_as_one_at_any_rate(store, spawn, start_daemon):
    cpu = min(os.sched_getaffinity(0))
    spawn("taskset", "-c", cpu, WORKLOADS / "shares", 10**6)
    daemon = start_daemon(store, *CLOCK, "-C", cpu, "-F", "2000", *TINY, capped=True)
    wait_until(lambda: rate_of(daemon.status())["frequency"] == 19)
    time.sleep(4)
    daemon.ask("stop")
    [row] = report(store, "--by", "cpu")["events"][0]["rows"]
    # A virtual CPU takes no samples while it is preempted.
    assert 0.9 < row["per_second"] / 1e9 < 1.01


def test_status_and_metrics_show_the_cost_and_the_rate(store, tmp_path, start_daemon):
    metrics = tmp_path / "metrics.prom"
    daemon = start_daemon(store, "-e", "cpu-clock", "-F", "5000", "--metrics-file", metrics, "--window", "1s",
                          "--max-overhead", "100", capped=True)
    daemon.ask("start")
    began, before = time.monotonic(), cpu_seconds(daemon.pid)
    time.sleep(4)
    overhead = daemon.status()["overhead"]
    taken = 100 * (cpu_seconds(daemon.pid) - before) / (time.monotonic() - began) / os.cpu_count()
    assert taken / 2 < overhead["daemon_percent"] < taken * 2
    parts = [overhead[f"{part}_percent"] for part in ("daemon", "symbolizer", "interrupts")]
    assert min(parts) > 0 and overhead["percent"] == pytest.approx(sum(parts), abs=1e-3)
    # No machine takes an interrupt in under 0.1 us, and none that took 100 us could run this.
    assert 1e-7 < overhead["interrupts_percent"] / 100 / 5000 < 1e-4

    shown = dict(line.rsplit(" ", 1) for line in metrics.read_text().splitlines() if line[0] != "#")
    assert shown['pmcsample_sampling_frequency_hertz{event="cpu-clock"}'] == "5000"
    assert (shown["pmcsample_max_overhead_ratio"], shown["pmcsample_overhead_estimated"]) == ("1", "1")
    assert 0 < float(shown['pmcsample_overhead_ratio{part="interrupts"}']) < 1
