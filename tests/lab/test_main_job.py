# SPDX-License-Identifier: GPL-2.0-or-later
"""From an overflow to a report, with the module and the programs that ship."""

import json
from pathlib import Path

import pytest
from measuring import assert_shares

PROGRAMS = Path(__file__).parent / "programs"
REPORTS = "/var/lib/pmcd/reports"


def events_of(guest, flags):
    report = guest.run(f"pmcctl report --format json --limit 0 {flags}").json()
    return {event["name"]: event for event in report["events"]}


def status_of(guest):
    return guest.run("pmcctl status --format json").json()


def assert_one_line(result, status, *parts):
    assert (result.status, result.stdout, result.stderr.count("\n")) == (status, "", 1), result.stderr
    for part in ("; ", *parts):
        assert part in result.stderr


@pytest.mark.parametrize("pmu", ["intel", "amd"])
@pytest.mark.usual(kernel="6.1", pmu="amd")
@pytest.mark.usual(kernel="6.12", pmu="intel")
def test_the_commands_as_typed(lab, kernel, pmu):
    guest = lab.boot(kernel=kernel, pmu=pmu, exact=True)
    guest.install("contrast")
    # The program runs for long enough to outweigh the daemon's reading of files.
    text = guest.run(f"""
        insmod pmcsample.ko
        pmcd --events cycles,dcache-miss
        pmcctl start; contrast 80; pmcctl stop
        cat {REPORTS}/latest.txt""").stdout
    for word in ("kmod", "backend kernel", "cycles", "dcache-miss", "contrast", "[kernel]", "Idle"):
        assert word in text
    assert max(map(len, text.splitlines())) <= 80
    assert events_of(guest, "--by function")["cycles"]["rows"][0]["function"] == "arithmetic"
    # The kernel's copying of the files that the daemon reads at its start has misses too.
    assert events_of(guest, "--by function --mode user")["dcache-miss"]["rows"][0]["function"] == "chase"
    assert "chase" in guest.run("pmcctl report --zoom contrast").stdout
    assert guest.run("sysctl -n kernel.nmi_watchdog").stdout == "1\n"


def test_pmcd_takes_free_counters_and_says_what_that_costs(lab):
    guest = lab.boot(exact=True, watchdog=False)
    guest.run("insmod pmcsample.ko")

    def perf_can_count():
        return guest.run("perf stat -x, -e instructions:u true", check=False).stderr.split(",")[0].isdigit()

    messages = guest.run("pmcd -e cycles --start").stderr
    assert "backend msr" in messages and "perf and virtual machines cannot count" in messages
    assert not perf_can_count()
    messages = guest.run("pmcctl shutdown; pmcd -e cycles --start --share-counters").stderr
    assert "backend kernel" in messages and "cannot count" not in messages
    assert perf_can_count()
    guest.write("/etc/pmcd.toml", 'backend = "msr"\n')
    guest.run("pmcctl reload")
    assert status_of(guest)["backend"] == "msr"


@pytest.mark.parametrize("pmu, module, backend",
                         [("none", "insmod pmcsample.ko", "timer"), ("intel", "", "perf")])
@pytest.mark.usual(backend="perf")
def test_a_daemon_that_shares_the_counters_still_falls_back(lab, pmu, module, backend):
    guest = lab.boot(pmu=pmu, exact=True, watchdog=False)
    guest.run(f"{module}\n pmcd -e cycles --start --share-counters")
    assert status_of(guest)["backend"] == backend


@pytest.mark.parametrize("pmu", ["intel", "amd"])
@pytest.mark.usual(kernel="6.1", pmu="intel")
@pytest.mark.usual(kernel="6.12", pmu="amd")
def test_shares_and_totals_agree_with_perf(lab, kernel, pmu):
    guest = lab.boot(kernel=kernel, pmu=pmu, exact=True, watchdog=False)
    guest.install("shares")
    counted = guest.run("perf stat -x, -e cycles:u,instructions:u shares 20").stderr
    expected = [int(line.split(",")[0]) for line in counted.splitlines()]
    # With stacks, so short a period may be throttled, and the totals then rest on fewer samples.
    guest.run("""
        insmod pmcsample.ko
        pmcd --stacks none --events cycles:u,instructions:u --period 40000 --backend msr
        pmcctl start; shares 20; pmcctl stop""")
    by_mode = events_of(guest, "--process shares --by mode").values()
    user = [row["total"] for event in by_mode for row in event["rows"] if row["mode"] == "user"]
    assert user == pytest.approx(expected, rel=0.02)
    assert_shares(events_of(guest, "--module shares --by function")["cycles:u"], 20)


@pytest.mark.usual(kernel="6.1")
def test_the_watchdog_leads_to_the_kernel_backend(lab, kernel):
    guest = lab.boot(kernel=kernel, pmu="intel", exact=True)
    guest.install("shares")
    guest.run("insmod pmcsample.ko")
    refused = guest.run("pmcd --backend msr", check=False)
    assert_one_line(refused, 1, "sysctl kernel.nmi_watchdog=0")
    messages = guest.run("pmcd --stacks none -e cycles -c 40000;"
                         " pmcctl start; shares 20; pmcctl stop").stderr
    assert "backend kernel" in messages and "sysctl kernel.nmi_watchdog=0" in messages
    assert status_of(guest)["backend"] == "kernel"
    assert guest.run("sysctl -n kernel.nmi_watchdog").stdout == "1\n"
    assert_shares(events_of(guest, "--module shares --by function")["cycles"], 20)


@pytest.mark.usual(kernel="6.12")
def test_no_pmu_leads_to_the_timer(lab, kernel):
    guest = lab.boot(kernel=kernel, pmu="none", exact=True)
    guest.install("shares")
    guest.run("insmod pmcsample.ko")
    assert_one_line(guest.run("pmcd -e cycles,dcache-miss --strict", check=False), 1)
    assert_one_line(guest.run("pmcd -e dcache-miss", check=False), 1, "dcache-miss")
    messages = guest.run(
        "pmcd -e cycles,dcache-miss -F 20000; pmcctl start; shares 20; pmcctl stop").stderr
    assert "backend timer" in messages and "dcache-miss" in messages
    assert "dcache-miss" in guest.run(f"cat {REPORTS}/latest.txt").stdout
    events = events_of(guest, "--module shares --by function")
    assert list(events) == ["cpu-clock"]
    # The timer also counts the other CPU's turns on the clock that they share.
    assert_shares(events["cpu-clock"], 20, allowance=0.015)


@pytest.mark.parametrize("flags", ["--source perf", "--source perf -a", "--backend msr"])
@pytest.mark.usual(flags="--source perf -a")
def test_a_command_and_its_children_on_each_source(lab, flags):
    guest = lab.boot(exact=True, watchdog="msr" not in flags)
    if guest.kernel.debug:
        guest.stop_perfs_throttle()  # It would leave too few samples.
    guest.install("shares", "contrast")
    counted = int(guest.run("perf stat -x, -e cycles:u shares 20").stderr.split(",")[0])
    guest.run(f"""
        insmod pmcsample.ko
        contrast 10 &
        pmcctl record --stacks none -e cycles:u -F 20000 {flags} -- sh -c 'shares 20; true'""")
    event = events_of(guest, "--module shares --by function")["cycles:u"]
    # Perf's periods are not jittered, so their errors do not cancel as quickly.
    assert_shares(event, 20, allowance=0.015 if "perf" in flags else 0)
    assert sum(row["total"] for row in event["rows"]) == pytest.approx(counted, rel=0.02)
    processes = {row["process"] for row in events_of(guest, "--by process")["cycles:u"]["rows"]}
    assert "-a" in flags or "contrast" not in processes


@pytest.mark.usual(kernel="6.1")
def test_time_in_a_loadable_module(lab, kernel):
    guest = lab.boot(kernel=kernel, exact=True)
    guest.install_module(PROGRAMS / "busy_module.c")
    guest.run("""
        insmod pmcsample.ko
        insmod busy_module.ko
        pmcd --stacks none -e cycles -c 100000 --start
        echo 50000000 > /sys/module/busy_module/parameters/turns
        pmcctl stop""")
    top = events_of(guest, "--by module,function")["cycles"]["rows"][0]
    assert (top["module"], top["function"]) == ("[busy_module]", "busy_module_spin")


def test_reports_are_renewed_each_minute(lab):
    guest = lab.boot(exact=True)
    guest.run("insmod pmcsample.ko; pmcd -e cycles -F 10 --start; sleep 75")
    assert status_of(guest)["state"] == "sampling"
    latest = json.loads(guest.read(f"{REPORTS}/latest.json"))
    assert 55 < latest["events"][0]["active_seconds"] < 75
    assert "five minutes" in guest.run(f"cat {REPORTS}/latest.txt").stdout.lower()


def test_refusals_have_a_cause_and_a_remedy(lab):
    guest = lab.boot()
    guest.run("sysctl kernel.perf_event_paranoid=3")  # As Debian's own builds have it.

    def refused(command, *parts, user=False):
        assert_one_line(guest.run(command, check=False, user=user), 1, *parts)

    refused("pmcd --source kmod", "insmod pmcsample.ko")
    guest.run("insmod pmcsample.ko; pmcd -e cycles")
    refused("pmcd --dir /tmp/second --backend timer", "busy")
    refused("pmcd --dir /tmp/mine --source kmod", "root", user=True)
    refused("pmcd --dir /tmp/mine", "perf_event_paranoid=0", user=True)
    refused("pmcd", "root", user=True)
    refused("pmcctl record -o /tmp/mine -- true", "perf_event_paranoid=2", user=True)
    guest.run("pmcctl shutdown; rmmod pmcsample; sysctl kernel.perf_event_paranoid=2")
    guest.install("shares")
    guest.run("pmcctl record --stacks none -o /tmp/mine -e cycles -c 10000 -- shares 2", user=True)
    event, = events_of(guest, "--dir /tmp/mine --by function").values()
    # Not by total: a throttled sample's weight is estimated by the clock, which a busy host makes leap.
    assert max(event["rows"], key=lambda row: row["samples"])["function"] == "sixty"


def test_a_module_of_another_abi(lab):
    guest = lab.boot()
    guest.install_module(PROGRAMS / "future_abi.c")
    guest.run("insmod future_abi.ko")
    assert_one_line(guest.run("pmcd --source kmod", check=False), 1, "ABI 2.0", "rmmod")
    assert "ABI 2.0" in guest.run("pmcd -e cycles").stderr
    assert status_of(guest)["source"] == "perf"
