# SPDX-License-Identifier: GPL-2.0-or-later
"""Reports, comparisons and exports of off-cpu and wall, from made-up stores."""

import csv
import json
import re

import pytest
from made_up import SECOND, Code, Samples, make_store
from product import assert_one_line, pmcctl, report, run

TICK = 10**7
COMMAND = "db (pid 7)"
PYTHON = dict(module="[python]", kind="interpreted", identity="source:app.py")


def running(stack, ticks, process="db"):
    return Samples(stack, ticks, TICK, "cpu-clock", process)


def waiting(reason, callers, ticks, process="db", idle=False):
    leaf = Code(f"wait_for_{reason}", "[kernel]", kind="kernel", identity="kernel")
    stack = Samples(callers).codes() + [leaf]
    return Samples(stack, ticks, TICK, "off-cpu", process, wait=reason, idle_thread=idle)


def second(lock=50):
    """The thread `db` lives for the whole second, and so do five idle ones."""
    return [
        running("main query", 85 - lock),
        waiting("lock", "main commit", lock),
        waiting("disk", "main flush", 10),
        waiting("cpu", "main query", 5),
        waiting("sleep", "main nap", 500, "cron", idle=True),
    ]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("waits") / "machine", second())


def text(store, *flags, command="report"):
    return pmcctl(command, "--dir", store, *flags).stdout


def table(output, event):
    """The words in each line of the event's table, from its titles on."""
    lines = re.search(rf"^{event}[:,] .*?\n\n(.*?)\n(\n|  Idle threads)", output, re.M | re.S)[1]
    return [line.split() for line in lines.split("\n")]


def rates(store, *flags):
    (event,) = report(store, "--by", "wait", *flags)["events"]
    return {row["wait"]: row["per_second"] / TICK for row in event["rows"]}


def test_wait_is_a_key_and_a_filter(machine):
    assert rates(machine, "-e", "offcpu") == dict(sleep=500, lock=50, disk=10, cpu=5)
    assert rates(machine, "-e", "cpu-clock") == dict(running=35)
    assert rates(machine, "-e", "off-cpu", "--wait", "lock", "--wait", "cpu") == dict(lock=50, cpu=5)
    assert rates(machine, "-e", "off-cpu", "--not", "wait=sleep") == dict(lock=50, disk=10, cpu=5)
    rows = csv.DictReader(text(machine, "--by", "wait", "--format", "csv").splitlines())
    assert [row["wait"] for row in rows] == ["running", "sleep", "lock", "disk", "cpu"]
    assert_one_line(pmcctl("report", "--dir", machine, "--wait", "locks", status=2), "lock")


def test_wall_adds_up_to_a_lifetime(machine, tmp_path):
    assert [event["name"] for event in report(machine)["events"]] == ["cpu-clock", "off-cpu"]
    (wall,) = report(machine, "-e", "wall", "--tid", 7)["events"]
    assert (wall["name"], wall["unit"], wall["total"], wall["active_seconds"]) == ("wall", "ns", SECOND, 1)
    assert rates(machine, "-e", "wall", "--tid", 7) == dict(running=35, lock=50, disk=10, cpu=5)
    idle, missed = (Code(f"[{x}]", f"[{x}]", kind=x, identity=x) for x in ("idle", "unsampled"))
    store = make_store(tmp_path, [*second(), running([idle], 9), Samples([missed], 0, TICK, "cpu-clock")])
    assert rates(store, "-e", "wall")["running"] == 36


def test_wall_keeps_rates_when_a_part_was_not_always_active(tmp_path):
    windows = [[running("main", 40), waiting("lock", "main", ticks)] for ticks in (60, 15)]
    active = {1: {"off-cpu": SECOND // 4}, 2: {"off-cpu": 0}}
    store = make_store(tmp_path, *windows, [running("main", 99)], active=active)
    for finer in ([], ["--by", "function"], ["--by", "tid"]):
        whole = report(store, "-e", "wall", "--by", "wait", *finer)
        (wall,) = whole["events"]
        found = {row["wait"]: row["per_second"] / TICK for row in wall["rows"] if row["samples"]}
        assert (found, wall["total"]) == (dict(running=40, lock=60), 2 * SECOND)
        assert "left out of wall" in whole["notes"][0]


def test_wall_needs_both_parts(machine, tmp_path):
    def refusal(store, events="wall", status=1):
        return pmcctl("report", "--dir", store, "-e", events, status=status)

    assert_one_line(refusal(make_store(tmp_path / "a", [running("main", 1)])), "wall needs off-cpu")
    assert_one_line(refusal(make_store(tmp_path / "b", [waiting("lock", "main", 1)])), "wall needs cpu-clock")
    make_store(tmp_path / "c", second(), active={0: {"off-cpu": 0}})
    assert_one_line(refusal(tmp_path / "c"), "never sampled together")
    assert_one_line(refusal(machine, "wall,offcpu", 2), "wall holds")


def test_text_of_a_machine_folds_idle_threads_and_puts_stalls_first(machine):
    for output in (text(machine), (machine / "reports/latest.txt").read_text()):
        titles, *rows, idle = table(output, "off-cpu")
        assert titles[-2:] == ["Wait", "Process"]
        assert [(row[0], row[1], *row[-2:]) for row in rows] == [
            ("10", "15.4%", "disk", "db"), ("5", "7.7%", "cpu", "db"), ("50", "76.9%", "lock", "db")]
        assert idle == ["500", "5.000", "s", "[idle", "threads]"]
        assert "off-cpu: 65 samples, 650.0 ms a second\n" in output and "--all-waits" in output
    assert json.loads((machine / "reports/latest.json").read_text())["events"][1]["samples"] == 565
    unfolded = table(text(machine, "--all-waits"), "off-cpu")
    assert [row[-2] for row in unfolded[1:]] == ["disk", "cpu", "sleep", "lock"]
    assert "[idle threads]" in text(machine, "-e", "wall", "--since", "2001-01-01", "--by", "time")


def test_typed_keys_gain_the_reason_and_other_events_stay_as_they_are(machine, tmp_path):
    alone = make_store(tmp_path, second()[:1])
    for flags in ([], ["--by", "function"], ["--tree"]):
        assert table(text(machine, *flags), "cpu-clock") == table(text(alone, *flags), "cpu-clock")
    titles, *rows = table(text(machine, "--by", "function"), "off-cpu")
    assert titles[-3:] == ["Wait", "Module", "Function"]
    assert [(row[-3], row[-1]) for row in rows[:3]] == [(x, f"wait_for_{x}") for x in ("disk", "cpu", "lock")]
    assert "Wait" not in text(machine, "--by", "time")
    tree = text(machine, "--tree", "-e", "wall")
    assert re.findall(r"(\S+%) +- +[|`]- (\w+)", tree) == [
        ("10.0%", "disk"), ("5.0%", "cpu"), ("50.0%", "lock"), ("35.0%", "running")]
    assert "[idle threads] 500 hits, 5.000 s/s" in tree
    assert "--all-waits" in pmcctl("report", "--dir", machine, "--callers", "nap", status=1).stderr


def test_filters_and_commands_hold_every_wait(machine, tmp_path):
    command = make_store(tmp_path, second(), scope=COMMAND)
    for output in (text(machine, "--not", "process=none*"), text(command)):
        assert [row[-2] for row in table(output, "off-cpu")[1:]] == ["sleep", "lock", "disk", "cpu"]
        assert "idle threads" not in output
    assert "Wait" not in text(command, "--by", "function")


def test_small_stalls_do_not_crowd_out_a_lock(tmp_path):
    stalls = [waiting("cpu", "main", ticks, f"job{ticks}") for ticks in range(1, 7)]
    store = make_store(tmp_path, [*stalls, waiting("lock", "main", 90)])
    rows = table(text(store, "--limit", 4), "off-cpu")[1:5]
    assert [row[-1] for row in rows] == ["job6", "job5", "job4", "db"]


def test_diff_and_changes(tmp_path):
    store = make_store(tmp_path, *[second(10)] * 12, *[second(70)] * 12, markers={11: "deploy"})
    sides = ["--since", "mark:deploy"]
    rows = table(text(store, *sides, "-e", "wall", command="diff"), "wall")
    assert [row[-2] for row in rows[1:5]] == ["cpu", "disk", "lock", "running"]
    assert rows[3][:4] == ["100.0", "ms", "700.0", "ms"]
    assert rows[5] == ["5.000", "s", "5.000", "s", "[idle", "threads]"]
    assert table(text(store, *sides, command="diff"), "cpu-clock")[0][-2:] == ["Module", "Function"]
    found = text(store, "-e", "off-cpu", "--by", "wait", "--format", "json", command="changes")
    (change,) = json.loads(found)["changes"]
    assert (change["wait"], change["before"], change["after"]) == ("lock", 10 * TICK, 70 * TICK)


def test_a_gate_judges_waits_when_asked_whatever_the_format(tmp_path):
    def fewer_ticks(ticks):
        return [running("main", ticks), waiting("sleep", "main", 100 - ticks, idle=True)]

    store = make_store(tmp_path, *[fewer_ticks(80)] * 4, *[fewer_ticks(20)] * 4, markers={3: "faster"})
    for form in ("text", "json"):
        gate = ["diff", "--dir", store, "--since", "mark:faster", "--fail-above", 10, "--format", form]
        pmcctl(*gate)
        assert "off-cpu in [kernel] wait_for_sleep" in pmcctl(*gate, "-e", "off-cpu", status=1).stderr


def test_folded_stacks_and_pprof(tmp_path):
    store = make_store(tmp_path, second()[::-1])
    assert text(store, "--format", "folded", command="export") == f"db;main;query {35 * TICK}\n"
    lines = text(store, "--format", "folded", "-e", "wall", "--by", "wait", command="export").splitlines()
    assert {f"running;main;query {35 * TICK}", f"sleep;main;nap;wait_for_sleep {500 * TICK}"} < set(lines)
    for event, kind, reasons in [("cpu-clock", "cpu", 0), ("off-cpu", "off_cpu", 4), ("wall", "wall", 5)]:
        pmcctl("export", "--dir", store, "-e", event, "-o", store / "waits.pprof")
        raw = run("go", "tool", "pprof", "-raw", store / "waits.pprof").stdout
        assert f"samples/count {kind}/nanoseconds" in raw
        assert len(set(re.findall(r"wait:\[(\w+)\]", raw))) == reasons


def test_a_wait_counts_for_its_interpreted_caller(tmp_path):
    callers = [Code("main"), Code("Cart.save", start=1, size=9, offset=2, **PYTHON), Code("read", "libc.so")]
    store = make_store(tmp_path, [waiting("disk", callers, 30), waiting("sleep", callers, 70, idle=True)])
    _, row, idle = table(text(store, "--frames", "language", "--by", "function"), "off-cpu")
    assert (row[0], row[-3:], idle[0]) == ("30", ["disk", "[python]", "Cart.save"], "70")


def test_the_page_has_waiting_beside_running(browser, show, tmp_path):
    show(make_store(tmp_path / "store", [*second(), waiting("throttled", "main", 35)]))
    reasons = ["cpu", "disk", "throttled", "lock"]
    assert browser.frame(1, 0.5)[0] == "db"
    assert [browser.frame(1, x, "wait-flame")[0] for x in (0.02, 0.1, 0.3, 0.8)] == reasons
    assert "500 samples" in browser.text("idle-threads") and "--all-waits" in browser.text("idle-threads")
    assert browser.column("Waiting/s")["query"] == "50.00 ms"
    browser.press("main", "#table")
    assert browser.texts(".reasons .meter") == ["lock 50.0%", "throttled 35.0%", "disk 10.0%", "cpu 5.0%"]
    browser.press("off-cpu")
    assert [browser.frame(1, x)[0] for x in (0.02, 0.1, 0.3, 0.8)] == reasons


def test_the_page_unfolds_idle_threads(browser, export, machine):
    export(machine, "-e", "wall", "--all-waits")
    assert (browser.frame(1, 0.5)[0], browser.text("idle-threads")) == ("sleep", "")
