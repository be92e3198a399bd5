# SPDX-License-Identifier: GPL-2.0-or-later
"""Root's record and trace beside a running pmcd, and counter traces on every source."""

import csv
import io
import json

import pytest

WAIT_FOR_RESUMPTION = "while pmcctl status | grep -q ^paused; do sleep 0.1; done"


def boot_with_daemon(lab, watchdog, **options):
    guest = lab.boot(exact=True, **options)
    guest.install("shares", "phases")
    guest.run(f"""
        sysctl kernel.nmi_watchdog={watchdog}
        insmod pmcsample.ko
        pmcd --stacks none -e cycles -c 1000000 --start""")
    return guest


def modules_of(guest, flags=""):
    report = guest.run(f"pmcctl report --format json --limit 0 {flags}").json()
    return {row["module"] for row in report["events"][0]["rows"]}


@pytest.mark.parametrize("watchdog, backend", [(0, "msr"), (1, "kernel")])
@pytest.mark.usual(backend="msr")
def test_the_daemon_lends_and_takes_back(lab, watchdog, backend):
    guest = boot_with_daemon(lab, watchdog)
    borrowed = guest.run("pmcctl record --stacks none -a -o /tmp/p -e cycles -- shares 5")
    guest.run(WAIT_FOR_RESUMPTION)
    assert f"backend {backend}" in borrowed.stderr
    assert "shares" in modules_of(guest, "--dir /tmp/p")

    guest.run(f"""
        pmcctl record --stacks none -a -o /tmp/q -e cycles &
        until pmcctl status | grep -q ^paused; do sleep 0.1; done
        sleep 2
        kill -9 $!
        {WAIT_FOR_RESUMPTION}
        phases 2
        pmcctl stop""")
    assert guest.run("pmcctl status --format json").json()["backend"] == backend
    modules = modules_of(guest)
    assert "phases" in modules and "shares" not in modules
    report = guest.run("pmcctl report --format json").json()
    lent = [gap for gap in report["gaps"] if "lent to pmcctl" in gap["reason"]]
    assert len(lent) == 2 and lent[1]["seconds"] > 2


@pytest.mark.thorough
def test_a_start_during_a_loan_waits_for_its_end(lab):
    guest = boot_with_daemon(lab, 0)
    guest.run("pmcctl stop")
    status = guest.run("pmcctl record --stacks none -o /tmp/p -e cycles -- pmcctl start --format json").json()
    assert status["state"] == "sampling" and "lent" in status["paused"]
    guest.run(f"{WAIT_FOR_RESUMPTION}; shares 5; pmcctl stop")
    assert "shares" in modules_of(guest)


@pytest.mark.parametrize("watchdog, flags", [(0, ""), (1, ""), (0, "-a"), (1, "-a")])
@pytest.mark.usual(kernel="6.12", watchdog=0, flags="-a")
def test_a_trace_shows_both_phases(lab, kernel, watchdog, flags):
    guest = boot_with_daemon(lab, watchdog, kernel=kernel)
    table = guest.run(f"""taskset 1 pmcctl trace {flags} -e instructions:u,cycles:u,dcache-miss:u -c 200000 \
                          -- sh -c 'taskset 2 phases 4; true'""").stdout
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["module"] == "phases"]
    names = [row["function"] for row in rows]
    assert names == sorted(names) and set(names) == {"first", "second"}
    for column in ("sequence", "time", "instructions:u", "cycles:u", *(["tsc"] if flags else [])):
        values = [float(row[column]) for row in rows]
        assert values == sorted(set(values)), column

    # A phase's first row also covers the end of what came before it.
    first, second = ([row for row in rows if row["function"] == name][1:] for name in ("first", "second"))
    for row in first + second:
        instructions, cycles, misses = (
            int(row[f"{name}:u_delta"]) for name in ("instructions", "cycles", "dcache-miss"))
        assert instructions == pytest.approx(200000, abs=10)
        assert cycles == pytest.approx(instructions + 20 * misses, rel=0.001)
        assert (misses > 20000) == (row["function"] == "second")


@pytest.mark.thorough
def test_a_trace_follows_threads(lab, kernel):
    guest = lab.boot(kernel=kernel, exact=True)
    guest.install("shares")
    lines = guest.run("pmcctl trace -e instructions:u -c 100000 --format json -- shares 10 3").stdout
    last = {row["tid"]: row["instructions:u"] for row in map(json.loads, lines.splitlines())}
    assert len(last) == 3
    assert min(last.values()) > 0.8 * max(last.values())
