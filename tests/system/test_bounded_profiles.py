# SPDX-License-Identifier: GPL-2.0-or-later
"""A profile that would not fit in the daemon's memory is folded, and `pmcctl export` keeps it whole."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from fleet import CLOCK, fetch
from made_up import Code, Samples, make_store
from product import pmcctl, run


def test_the_hog_pays_over_http_and_nobody_on_the_command_line(tmp_path, store, start_daemon):
    # Four copies of these names would take 16 MB.
    names = [f"hog{number}".ljust(4000, "_") for number in range(1000)]
    hog = [Samples([Code(name, "hog", start=64 * number, identity="build-id:99")], 2, process="hog")
           for number, name in enumerate(names)]
    make_store(store, [*hog, Samples("main rare", 1)])
    address = start_daemon(store, *CLOCK, "--listen", "0", "--stacks", "none").status()["listen"]

    with ThreadPoolExecutor(3) as clients:
        responses = list(clients.map(fetch, [address] * 3, ["/debug/pprof/profile?run=1&limit=0"] * 3))
    assert [response.status for response in responses] == [200] * 3
    (tmp_path / "profile.pb.gz").write_bytes(responses[-1].body)

    def pprof(*flags):
        return run("go", "tool", "pprof", "-symbolize=none", *flags, tmp_path / "profile.pb.gz",
                   env={**os.environ, "PPROF_TMPDIR": str(tmp_path)}).stdout

    table = pprof("-top", "-nodefraction=0", "-nodecount=2000", "-sample_index=0")
    found = re.findall(r"^ +(\d+) +\S+% +\S+% +(\d+) +\S+% +(.+)$", table, re.MULTILINE)
    rows = {name: (int(own), int(total)) for own, total, name in found}
    kept = [name for name in names if name in rows]
    assert 100 < len(kept) < 900 and {rows[name] for name in kept} == {(2, 2)}
    assert rows["[rare functions]"][0] == 2 * (1000 - len(kept))
    assert (rows["main"], rows["rare"]) == ((0, 1), (1, 1))
    assert "To bound the daemon's memory" in pprof("-comments")

    assert len(pmcctl("export", "--dir", store, "--format", "folded").stdout.splitlines()) == 1001
