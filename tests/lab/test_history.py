# SPDX-License-Identifier: GPL-2.0-or-later
"""The store under what only a whole machine can do to it: a full disk, and a clock that is set."""

import pytest

PMCD = "pmcd --stacks none --dir /store/p --start --events cpu-clock --window 200ms"
WORK = "timeout 1 sh -c 'while :; do :; done' || true"


def start(lab, preparation="true", forgetful=False):
    """Returns the guest once its daemon has stored a window."""
    guest = lab.boot(with_module=False)
    rate, keep = "", "--keep 4s"
    if guest.kernel.debug:
        # By the real clock its interrupts would take all the time, and a window is stored many seconds late.
        guest.stop_watchdog()
        rate, keep = "--frequency 47", "--keep 60s"
    guest.run(f"{preparation}; {PMCD} {rate} {keep if forgetful else ''}")
    wait_for(guest, lambda: ask(guest, "report")["windows"] > 0)
    return guest


def ask(guest, command, *flags):
    return guest.run(["pmcctl", command, "--dir", "/store/p", "--format", "json", *flags]).json()


def wait_for(guest, condition):
    for _ in range(120):
        if condition():
            return
        guest.run(WORK)
    raise AssertionError("it never happened")


def assert_all_accounted_for(guest):
    """Stops the daemon. Returns its report, in which each sample that it took is stored or lost."""
    guest.run("pmcctl stop --dir /store/p")
    status, report = ask(guest, "status"), ask(guest, "report", "--by", "function", "--idle")
    event = report["events"][0]
    assert event["samples"] + event["lost_by_reason"]["store_failed"] == status["samples"]
    assert not report["warnings"]
    return report


def boot_and_fill_the_disk(lab, forgetful=False):
    guest = start(lab, "mkdir /store; mount -t tmpfs -o size=8m none /store", forgetful)
    guest.run("cat /dev/zero > /store/filler", check=False)
    return guest


@pytest.mark.thorough
def test_a_full_disk_is_survived(lab):
    guest = boot_and_fill_the_disk(lab)
    wait_for(guest, lambda: "is full" in guest.run("pmcctl status --dir /store/p").stdout)
    guest.run(WORK)
    during = ask(guest, "report")

    guest.run("rm /store/filler")
    wait_for(guest, lambda: ask(guest, "report")["windows"] > during["windows"] + 2)
    assert "is full" not in guest.run("pmcctl status --dir /store/p").stdout
    report = assert_all_accounted_for(guest)
    assert report["from"] == during["from"]
    assert report["events"][0]["lost_by_reason"]["store_failed"] > 0
    assert "the disk was full" in [gap["reason"] for gap in report["gaps"]]


@pytest.mark.thorough
def test_pruning_works_on_a_full_disk(lab):
    guest = boot_and_fill_the_disk(lab, forgetful=True)
    first = ask(guest, "report")["from"]
    wait_for(guest, lambda: ask(guest, "report")["from"] != first)
    assert ask(guest, "status")["state"] == "sampling"


@pytest.mark.thorough
def test_setting_the_clock_neither_loses_nor_doubles_a_sample(lab):
    guest = start(lab)
    for step in (-3600, 90 * 86400):
        windows = ask(guest, "report")["windows"]
        guest.run(f"date -s @$(($(date +%s) + {step}))")
        wait_for(guest, lambda: ask(guest, "report")["windows"] > windows + 3)
    report = assert_all_accounted_for(guest)
    assert sorted(round(gap["seconds"] / 3600) for gap in report["gaps"]) == [-1, 90 * 24]
    assert not report["rolled_up"]
