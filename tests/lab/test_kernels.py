# SPDX-License-Identifier: GPL-2.0-or-later
"""The main job on the oldest kernel that the lab has, and on the newest."""

from pathlib import Path

import pytest
from measuring import assert_shares, report
from pmclab import kernels, programs

# Debian's 5.10 has taken on nearly all that the programs ask for, so it also runs with that hidden.
AS_4_18 = "export LD_PRELOAD=/lib/linux_4_18.so"
CONTAINER = "c0ffee" * 10 + "c0de"


def do_the_main_job(guest, setup):
    """Returns the daemon's status."""
    guest.install("shares")
    guest.put(programs.test_program("linux_4_18.so"), "/lib/linux_4_18.so")
    guest.write(f"/var/lib/docker/containers/{CONTAINER}/config.v2.json", '{"Name": "/web"}')
    guest.write("within", '#!/bin/sh\necho $$ >/sys/fs/cgroup/$1/cgroup.procs; shift; exec "$@"', 0o755)
    guest.put(Path(programs.test_program("shares")), "/tmp/only/inside")
    guest.run(f"""
        sysctl kernel.perf_cpu_time_max_percent=0
        mkdir /sys/fs/cgroup/docker-{CONTAINER}.scope /sys/fs/cgroup/db.service /opt
        {setup}
        pmcd -e cycles:u -c 100000 --stacks unwind --start
        shares 1; sleep 3  # At this rate, only a tenth of a second of stacks can wait for a table.
        ./within docker-{CONTAINER}.scope unshare -mpf sh -ec 'mount --bind /tmp/only /opt; /opt/inside 40'
        ./within db.service shares 20
        pmcctl stop""")
    [web] = report(guest, "--container web --module inside --by function")["events"]
    [db] = report(guest, "--container db.service --module shares --by function")["events"]
    # Perf's periods are not jittered, so their errors do not cancel as quickly.
    assert_shares(web, 40, allowance=0.015)
    totals = [sum(row["total"] for row in event["rows"]) for event in (web, db)]
    assert totals[0] / totals[1] == pytest.approx(2, rel=0.03)
    measured = "--container web --container db.service --function sixty"
    folded = guest.run(f"pmcctl export --format folded {measured}").stdout.splitlines()
    assert folded and all("_start;" in line and ";main;" in line for line in folded)
    return guest.run("pmcctl status --format json").json()


@pytest.mark.parametrize("setup", ["", AS_4_18], ids=["5.10", "as-4.18"])
@pytest.mark.every_case
def test_the_perf_source_on_an_old_kernel(lab, setup):
    guest = lab.boot(kernel=kernels.OLD, exact=True, watchdog=False)
    status = do_the_main_job(guest, setup)
    lacks = {feature["name"] for feature in status["kernel_lacks"]}
    assert (status["source"], status["lost"]) == ("perf", 0)
    assert ("PERF_SAMPLE_WEIGHT_STRUCT" in lacks) == (guest.machine.kernel == kernels.OLD or setup != "")
    assert ("PERF_SAMPLE_CGROUP" in lacks) == (setup != "")


@pytest.mark.thorough
@pytest.mark.parametrize("setup, source", [("insmod pmcsample.ko", "kmod"), ("", "perf")])
def test_the_newest_kernel(lab, setup, source):
    status = do_the_main_job(lab.boot(kernel="backports", exact=True, watchdog=False), setup)
    assert (status["source"], status["lost"], status["kernel_lacks"]) == (source, 0, [])
