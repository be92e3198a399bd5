# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl stat and list, on the software events that every machine has."""

import csv
import io
import json
import signal
import subprocess

import pytest
from product import PMCCTL, WORKLOADS, assert_one_line, pmcctl, run, wait_until
from pytest import approx

REGIONS = WORKLOADS / "regions"


def counts(text):
    return {event["name"]: event["total"] for event in json.loads(text)["events"]}


def stat(*words, **options):
    return pmcctl("stat", "--format", "json", *words, **options)


def test_children_are_counted_and_the_status_is_passed_on():
    script = f"{REGIONS} 1 2000 1; {REGIONS} 1 2000 1; echo ours; exit 7"
    result = stat("-e", "faults", "--", "sh", "-c", script, status=7)
    assert 12000 < counts(result.stdout)["page-faults"] < 13000
    assert result.stderr.endswith("ours\n")
    stat("--", "sh", "-c", "kill -9 $$", status=137)
    assert_one_line(stat("-e", "faults", "--", "/no/such/program", status=127), "cannot run")


def test_regions_are_exact_however_many():
    result = stat("-e", "faults", "--between", "begin", "end", "--", REGIONS, 1500, 3, 1)
    assert counts(result.stdout)["page-faults"] == approx(4500, abs=5)
    assert json.loads(result.stdout)["regions"] == 1500


def test_a_script_can_mark_a_region():
    script = f"{REGIONS} 1 3000 1; {PMCCTL} mark a; {REGIONS} 1 3000 1; {PMCCTL} mark b; {REGIONS} 1 3000 1"
    result = stat("-e", "faults", "--between", "a", "b", "--", "sh", "-c", script)
    assert 9000 < counts(result.stdout)["page-faults"] < 12000


def test_regions_that_never_begin_or_end():
    result = stat("-e", "faults", "--between", "typo", "end", "--", REGIONS, 1, 1, 1, status=1)
    assert_one_line(result, "'typo'")
    result = stat("-e", "faults", "--between", "end", "typo", "--", REGIONS, 1, 500, 1)
    assert "no marker 'typo'" in result.stderr
    assert 500 <= counts(result.stdout)["page-faults"] < 550


def test_a_running_process_is_counted_until_it_ends(spawn, tmp_path):
    target = spawn("sh", "-c", f"read line; {REGIONS} 1 2000 1", stdin=subprocess.PIPE)
    table = tmp_path / "counts.csv"
    counter = spawn(PMCCTL, "stat", "-p", target.pid, "-e", "faults", "-I", "20ms", "--format", "csv",
                    "-o", table)
    wait_until(lambda: table.exists() and table.read_text())
    target.communicate(b"\n")
    assert counter.wait() == 0
    assert 6000 < sum(int(row["value"]) for row in csv.DictReader(io.StringIO(table.read_text()))) < 6500


def test_an_interrupt_ends_the_whole_machines_count(root, spawn):
    counter = spawn(PMCCTL, "stat", "-C", "0", "-e", "cpu-clock", "-I", "50ms", "--format", "json",
                    stdout=subprocess.PIPE)
    lines = [counter.stdout.readline()]
    counter.send_signal(signal.SIGINT)
    lines += counter.stdout.readlines()
    assert counter.wait() == 0 and len(lines) >= 2
    intervals = [json.loads(line) for line in lines]
    assert sum(interval["seconds"] for interval in intervals) == approx(intervals[-1]["time"])
    assert counts(lines[0])["cpu-clock"] > 0


@pytest.mark.parametrize("words, part", [
    ([], "nothing to count"),
    (["-e", "cylces", "true"], "did you mean cycles?"),
    (["-a", "--between", "a", "b"], "needs a command"),
    (["--between", "a", "a", "true"], "two different markers"),
    (["-a", "-I", "1ms"], "too short"),
    (["-a", "-p", "1"], "-p counts processes"),
])
def test_wrong_usage(words, part):
    result = pmcctl("stat", *words, status=2)
    assert part in result.stderr and result.stderr.count("\n") == 1


def test_the_list_tells_what_stat_can_count():
    events = json.loads(pmcctl("list", "--format", "json").stdout)["events"]
    for event in events:
        result = run(PMCCTL, "stat", "--strict", "-e", event["name"], "true", status=None)
        if "only user mode" in result.stderr or "needs root" in result.stderr:
            continue
        if event["name"] in ("ibs-op", "ibs-fetch", "mem-loads"):
            assert result.returncode != 0 and "precise events are for record" in result.stderr
            continue
        assert (result.returncode == 0) == event["available"], event["name"]
        assert event.get("reason", "") in result.stderr
    assert "dtlb-miss" in pmcctl("list", "TLB").stdout and "cycles" not in pmcctl("list", "faults").stdout
