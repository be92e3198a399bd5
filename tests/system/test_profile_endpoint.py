# SPDX-License-Identifier: GPL-2.0-or-later
"""/debug/pprof/profile, with the real `go tool pprof URL`."""

import gzip
import os
import re

import pytest
from fleet import CLOCK, ONE_WINDOW, fetch
from made_up import Code, Samples, make_store
from product import PATIENCE, WORKLOADS, report, run


def pprof_samples(tmp_path, address, parameters):
    """The samples of each function, and the profile's length in seconds."""
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-sample_index=0", "-symbolize=none",
               f"-timeout={PATIENCE}", f"http://{address}/debug/pprof/profile?{parameters}",
               env={**os.environ, "PPROF_TMPDIR": str(tmp_path), "no_proxy": "127.0.0.1"}).stdout
    rows = re.findall(r"^ +(\d+) +\S+% +\S+% +\d+ +\S+% +(.+)$", text, re.MULTILINE)
    length, unit = re.search(r"Duration: ([\d.]+)(m?s)", text).groups()
    return {name: int(flat) for flat, name in rows}, float(length) / (1000 if unit == "ms" else 1)


@pytest.mark.threads
def test_the_next_seconds_and_then_the_history(tmp_path, store, start_daemon, spawn):
    daemon = start_daemon(store, *CLOCK, *ONE_WINDOW, "--listen", "0", "--start", "-F", 4000)
    address = daemon.status()["listen"]
    past = spawn(WORKLOADS / "contrast", 100)
    past.wait()
    busy = spawn(WORKLOADS / "shares", 1000000)
    samples, seconds = pprof_samples(tmp_path, address, f"seconds=1&pid={busy.pid},{past.pid}")
    busy.kill()
    assert max(samples, key=samples.get) == "sixty"
    assert "arithmetic" not in samples
    assert seconds > 0.5

    daemon.ask("stop")
    stored = report(store, "--by", "function", "--module", "shares")
    assert stored["windows"] == 1
    samples, _ = pprof_samples(tmp_path, address, "since=1h&module=shares&event=cpu-clock")
    assert samples == {row["function"]: row["samples"] for row in stored["events"][0]["rows"]}


def test_a_live_profile_has_callers_by_default(tmp_path, store, start_daemon, spawn):
    busy = spawn(WORKLOADS / "shares", 1000000)
    address = start_daemon(store, *CLOCK, "--listen", "0", "--start", "--pid", busy.pid).status()["listen"]
    samples, _ = pprof_samples(tmp_path, address, "seconds=3")
    assert max(samples, key=samples.get) == "sixty"
    assert samples["_start"] == 0


@pytest.mark.parametrize("parameters, status, words", [
    ("seconds=1", 503, "pmcctl start"),
    ("seconds=301", 400, "1 to 300"),
    ("seconds=soon", 400, "seconds: "),
    ("seconds=1&since=1h", 400, "only one"),
    ("modul=libc", 400, "did you mean module"),
    ("since=1h&since=2h", 400, "twice"),
    ("since=1h&idle=perhaps", 400, "idle: "),
    ("dir=elsewhere", 400, "unknown parameter"),
    ("since=1h&event=cycles", 400, "cycles"),
])
def test_refusals_say_why(store, start_daemon, parameters, status, words):
    daemon = start_daemon(store, *CLOCK, "--listen", "0", "--start")
    daemon.ask("stop")
    response = fetch(daemon.status()["listen"], "/debug/pprof/profile?" + parameters)
    assert response.status == status and words in response.body.decode()


def test_idle_samples_come_only_when_asked_for(store, start_daemon):
    idling = [Code("[idle]", "[idle]", kind="idle", identity="idle")]
    make_store(store, [Samples("main", 3), Samples(idling, 5)])
    address = start_daemon(store, *CLOCK, "--listen", "0").status()["listen"]
    for parameter, expected in [("", False), ("&idle=0", False), ("&idle=1", True), ("&idle", True)]:
        profile = gzip.decompress(fetch(address, "/debug/pprof/profile?run=1" + parameter).body)
        assert b"main" in profile and (b"[idle]" in profile) == expected
