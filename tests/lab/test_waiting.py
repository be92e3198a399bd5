# SPDX-License-Identifier: GPL-2.0-or-later
"""off-cpu through the programs: on the module, with BPF at a kprobe, and on a kernel too old for that."""

import json

import pytest
from guest_runtimes import install_python
from language_runtimes import DEBIAN
from waiting import (MS, PROMISED, REASONS, assert_as_measured, measured_in, quota_script, stopped_in,
                     totals_by)

# The guest has no disk.
FUNCTIONS = [name for name in REASONS if name != "disk_writes"]


ON_EACH = pytest.mark.parametrize("source, kernel", [("kmod", "6.1"), ("kmod", "6.12"), ("perf", "5.10"),
                                                     ("perf", "6.1"), ("perf", "6.12")])


def boot(lab, source, kernel):
    guest = lab.boot(kernel=kernel, exact=True, with_module=source == "kmod", watchdog=False)
    guest.install("waits")
    if source == "kmod":
        guest.run("insmod pmcsample.ko")
    return guest


def report(guest, flags):
    return guest.run(f"pmcctl report --dir /tmp/p --format json {flags}").json()


def reasons_in(guest, flags=""):
    return totals_by("wait", report(guest, f"-e off-cpu --by wait {flags}"))


def start_hung(guest):
    return int(guest.run("waits hang 3 >/dev/null & echo $!; sleep 0.5").stdout)


@pytest.mark.usual(source="kmod", kernel="6.12")
@pytest.mark.usual(source="perf", kernel="6.1")
@pytest.mark.usual(source="perf", kernel="5.10")
@ON_EACH
def test_waits_beside_hardware_events(lab, source, kernel):
    guest = boot(lab, source, kernel)
    result = guest.run(f"pmcctl record -o /tmp/p --source {source} -e instructions,off-cpu,branches "
                       f"-F 499 -- waits {' '.join(FUNCTIONS)}")
    assert ("a record of every switch" in result.stderr) == (kernel == "5.10")
    measured = measured_in(result.stdout)
    for function in FUNCTIONS:
        assert_as_measured(reasons_in(guest, f"--under {function}"), measured[function])
    late = measured["late_wakeups"]
    assert late["ready"] > 50 * MS
    assert reasons_in(guest, "--under late_wakeups")["cpu"] == pytest.approx(late["ready"], rel=PROMISED)
    for event in ("instructions", "branches"):
        assert totals_by("function",
                         report(guest, f"-e {event} --by function")).most_common(1)[0][0] == "burn"


@pytest.mark.usual(source="kmod", kernel="6.1")
@ON_EACH
def test_a_hung_process_counts_through_hotplug(lab, source, kernel):
    guest = boot(lab, source, kernel)
    hung = start_hung(guest)
    result = guest.run(f"""
        pmcctl record -a -o /tmp/p --source {source} -e wall -F 199 --window 500ms -- sh -c '
            for state in 0 1; do sleep 0.5; echo $state >/sys/devices/system/cpu/cpu1/online; done
            sleep 1.5; taskset 2 waits short_sleeps'""")
    assert_as_measured(reasons_in(guest, "--under short_sleeps"), measured_in(result.stdout)["short_sleeps"])
    (event,) = report(guest, f"-e off-cpu --pid {hung} --by wait")["events"]
    assert event["per_second"] == pytest.approx(4e9, rel=0.02)
    assert reasons_in(guest, "--under deadlocked") == {"lock": pytest.approx(0.75 * event["total"], rel=0.02)}
    if kernel != "5.10":
        assert reasons_in(guest, "--under never_answered --under main")["other"] > 0.24 * event["total"]


@pytest.mark.usual(source="kmod", kernel="6.1")
@ON_EACH
def test_a_quota_shows_as_throttling(lab, source, kernel):
    guest = boot(lab, source, kernel)
    folder = "/sys/fs/cgroup/limited"
    guest.run(f"echo +cpu >/sys/fs/cgroup/cgroup.subtree_control; {quota_script(folder, 0.1)}")
    result = guest.run(f"""pmcctl record -o /tmp/p --source {source} -e off-cpu -- \
        sh -c 'echo $$ >{folder}/cgroup.procs; exec waits spin 2 100'""")
    ready = sum(json.loads(line)["ready"] for line in result.stdout.splitlines())
    reasons = reasons_in(guest, "--under spinner")
    assert reasons["throttled"] + reasons["cpu"] == pytest.approx(ready, rel=PROMISED)
    stopped = stopped_in(guest.read(f"{folder}/cpu.stat").decode())
    assert reasons["throttled"] == pytest.approx(2 * stopped, rel=PROMISED)


@pytest.mark.thorough
@pytest.mark.parametrize("source", ["kmod", "perf"])
def test_pythons_frames(lab, kernel, source):
    guest = boot(lab, source, kernel)
    python = install_python(guest, DEBIAN)
    result = guest.run(f"sleep 8 | pmcctl record -o /tmp/p --source {source} -e off-cpu -- "
                       f"{python} /app/waiter.py")
    assert reasons_in(guest, "--under naps").total() == pytest.approx(int(result.stdout), rel=PROMISED)
    assert reasons_in(guest, "--under stuck")["lock"] > 3000 * MS


@pytest.mark.thorough
@pytest.mark.parametrize("source", ["kmod", "perf"])
def test_the_daemons_hook_rests_under_the_cap_and_lets_go_under_load(lab, kernel, source):
    guest = boot(lab, source, kernel)
    hung = start_hung(guest)
    guest.run(f"""
        waits ping-pong 1000000000 & load=$!
        pmcd --dir /tmp/p --start --source {source} -e off-cpu --window 1s
        sleep 14; pmcctl shutdown --dir /tmp/p; sleep 1
        {"rmmod pmcsample" if source == "kmod" else ""}
        kill $load""")
    (event,) = report(guest, f"--pid {hung}")["events"]
    assert 0 < event["active_seconds"] < 10
    assert event["per_second"] == pytest.approx(4e9, rel=PROMISED)


def test_a_user_who_may_only_follow_threads(lab):
    guest = boot(lab, "perf", "6.12")
    command = "pmcctl record -o /tmp/p -e off-cpu -- waits short_sleeps contend"
    guest.run("sysctl -w kernel.perf_event_paranoid=2")
    assert "perf_event_paranoid=1" in guest.run(command, user=True, check=False).stderr
    guest.run("sysctl -w kernel.perf_event_paranoid=1")
    measured = measured_in(guest.run(command, user=True).stdout)
    for function in ("short_sleeps", "contend"):
        assert_as_measured(reasons_in(guest, f"--under {function}"), measured[function])
