# SPDX-License-Identifier: GPL-2.0-or-later
"""An ordinary user's first minutes with the tarball, on a kernel with Debian's settings."""

import re

import pytest
from installing import made_once


@pytest.mark.parametrize("kernel", ["5.10", "6.12"])
@pytest.mark.usual(kernel="5.10")
def test_one_command_of_roots_is_all_that_it_takes(lab, tmp_path_factory, kernel):
    [tarball] = made_once(tmp_path_factory, "dist").iterdir()
    guest = lab.boot(kernel=kernel, exact=True, watchdog=False, with_module=False, with_programs=False)
    guest.install("shares")
    guest.put(tarball, f"/tmp/{tarball.name}")
    guest.run("sysctl kernel.perf_event_paranoid=3")

    def as_user(script, check=True):
        return guest.run(f"cd /home/user; PATH=$(echo $PWD/pmcsample-*/bin):$PATH; {script}", check=check,
                         user=True)

    as_user("tar -xzf /tmp/pmcsample-*.tar.gz")
    remedies = set()
    for command in ("record -o prof", "stat", "trace -e cycles"):
        refused = as_user(f"pmcctl {command} -- shares 1", check=False)
        assert (refused.status, refused.stdout) == (1, "")
        remedies.add(re.fullmatch(r"pmcctl: no permission .*: sudo (sysctl \S+)\n", refused.stderr)[1])
    assert as_user("ls").stdout.split() == [tarball.name.removesuffix(".tar.gz")]
    [remedy] = remedies
    guest.run(remedy)

    as_user("pmcctl record -o prof -- shares 40")
    [event, *_] = as_user("pmcctl report --dir prof --by function --format json").json()["events"]
    assert (event["name"], event["rows"][0]["function"]) == ("cycles", "sixty")
    assert "imul" in as_user("pmcctl annotate --dir prof sixty").stdout
    assert "sixty" in as_user("pmcctl export --dir prof --format html -o prof.html; cat prof.html").stdout
    assert " instructions " in as_user("pmcctl stat -- shares 1").stdout
    assert "INST_RETIRED" in as_user("pmcctl list INST_RETIRED").stdout
