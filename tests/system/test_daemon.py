# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcd and its control commands, on the perf source."""

import json
import signal
import socket

import pytest
from product import (NOBODY, PMCD, WORKLOADS, assert_one_line, pmcctl, report, run, samples_by,
                     wait_until)

CLOCK = ("--events", "cpu-clock")


@pytest.mark.threads
def test_start_workload_stop_report(store, start_daemon):
    daemon = start_daemon(store, *CLOCK)
    assert (daemon.status()["state"], daemon.status()["samples"]) == ("idle", 0)
    for _ in range(2):
        daemon.ask("start")
    assert daemon.status()["state"] == "sampling"
    run(WORKLOADS / "shares", 200)
    for _ in range(2):
        daemon.ask("stop")

    status = daemon.status()
    latest = json.loads((store / "reports/latest.json").read_text())
    assert (status["state"], status["source"], status["lost"]) == ("idle", "perf", 0)
    (event,) = latest["events"]
    assert event["samples"] + event["idle_samples_left_out"] == status["samples"] > 0
    text = (store / "reports/latest.txt").read_text()
    assert "shares" in text and "perf" in text
    assert max(map(len, text.splitlines())) <= 80
    assert max(map(len, daemon.ask("status").stdout.splitlines()[:-2])) <= 80
    assert len(list((store / "reports").iterdir())) == 4

    daemon.ask("shutdown")
    assert daemon.ended()
    assert samples_by(store, "module")["shares"] > 0


def test_idle_time_between_runs_is_not_counted(store, start_daemon):
    daemon = start_daemon(store, *CLOCK, "--duration", "300ms")
    active = 0
    for _ in range(2):
        daemon.ask("start")
        wait_until(lambda: daemon.status()["state"] == "idle")
        latest = json.loads((store / "reports/latest.json").read_text())
        active += latest["events"][0]["active_seconds"]
        run("sleep", 0.5)
    assert report(store)["events"][0]["active_seconds"] == pytest.approx(active, abs=0.002)
    assert active >= 0.6


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_carries_on_sampling(store, start_daemon, number):
    start_daemon(store, *CLOCK, "--start").end(number)
    second = start_daemon(store, *CLOCK)
    assert second.status()["state"] == "sampling"
    second.ask("shutdown")
    assert start_daemon(store, *CLOCK).status()["state"] == "idle"


def test_a_folder_with_a_long_name(tmp_path, start_daemon):
    assert start_daemon(tmp_path / ("long " * 40), *CLOCK).status()["state"] == "idle"


def test_no_daemon(store):
    assert_one_line(pmcctl("status", "--dir", store, status=1), "no pmcd is running")


def test_a_stale_socket(store, start_daemon):
    start_daemon(store, *CLOCK).end()
    assert_one_line(pmcctl("start", "--dir", store, status=1), "stale socket")
    assert start_daemon(store, *CLOCK).status()["state"] == "idle"


def test_a_second_writer_on_one_store(store, start_daemon):
    daemon = start_daemon(store, *CLOCK)
    assert_one_line(run(PMCD, "--dir", store, *CLOCK, status=1), f"pid {daemon.pid}")
    assert_one_line(pmcctl("record", "-o", store, "--", "true", status=1), f"pid {daemon.pid}")
    assert daemon.status()["pid"] == daemon.pid


def test_a_mistyped_event_leaves_nothing_behind(store):
    assert_one_line(run(PMCD, "--dir", store, "-e", "dcache-mis", status=2), "dcache-miss")
    assert not store.exists()


def test_others_may_ask_but_not_control(open_folder, start_daemon):
    daemon = start_daemon(open_folder / "store", *CLOCK)
    as_other = {"cwd": open_folder, "user": NOBODY, "group": NOBODY, "extra_groups": []}
    assert "idle" in run("./pmcctl", "status", "--dir", "store", **as_other).stdout
    assert_one_line(run("./pmcctl", "start", "--dir", "store", status=1, **as_other), "root")
    assert_one_line(run("./pmcctl", "report", "--dir", "store", status=1, **as_other))
    assert daemon.status()["state"] == "idle"


def test_silent_and_confused_callers_hold_nobody_up(open_folder, start_daemon):
    daemon = start_daemon(open_folder / "store", *CLOCK)
    callers = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
    for caller in callers:
        caller.connect(str(daemon.store / "pmcd.sock"))
    callers[-1].send(b"\xff dance")
    assert callers[-1].recv(1000).startswith(b"error\n")
    assert daemon.status()["state"] == "idle"
    for caller in callers:
        caller.close()
