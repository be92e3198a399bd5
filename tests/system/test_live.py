# SPDX-License-Identifier: GPL-2.0-or-later
"""Views that need no store: of a daemon's open window, of a raw stream, and of a trace."""

import os
import pty
import threading
from contextlib import suppress
from pathlib import Path

from fleet import CLOCK
from naming import build
from product import PMCCTL, WORKLOADS, assert_one_line, pmcctl, report, samples_by, wait_until


def test_code_whose_map_comes_late_is_named_while_top_is_open(store, tmp_path, start_daemon, spawn):
    build(tmp_path / "runtime", source="runtime.c")
    daemon = start_daemon(store, *CLOCK, "--start", "--window", "1h")
    screen, terminal = pty.openpty()
    shown = bytearray()

    def read_screen():
        with suppress(OSError), open(screen, "rb", buffering=0) as output:
            while chunk := output.read(4096):
                shown.extend(chunk)

    spawn(PMCCTL, "top", "--dir", store, "--refresh", "500ms", stdin=terminal, stdout=terminal,
          env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    threading.Thread(target=read_screen, daemon=True).start()
    wait_until(lambda: b"cpu-clock" in shown)

    # It runs for 2.4 s, through several of top's cuts, and writes its map as it ends.
    runtime = spawn(tmp_path / "runtime", "late", *["first"] * 8)
    runtime.wait()
    daemon.ask("shutdown")
    Path(f"/tmp/perf-{runtime.pid}.map").unlink()
    assert b"[jit]" in shown
    assert list(samples_by(store, "function", "--pid", runtime.pid, "--module", "[jit]")) == ["first"]


def test_a_raw_stream_answers_as_its_store_does(store, tmp_path):
    stream = tmp_path / "run.jsonl"
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--raw", stream, "--window", "100ms", "--",
           WORKLOADS / "shares", 100)
    for view in (["--by", "function"], ["--by", "address,cpu"], ["--tree"]):
        stored = report(store, *view)
        assert stored["events"][0]["samples"] > 0
        assert report(stream, *view) == stored

    (tmp_path / "twice").write_text(stream.read_text() * 2)
    assert_one_line(pmcctl("report", "--dir", tmp_path / "twice", status=1), "holds one run twice")


def test_a_trace_promises_no_row_for_what_it_missed():
    # The period is longer than the command, so nothing is sampled.
    said = pmcctl("trace", "-e", "cpu-clock", "-c", "100G", "--", WORKLOADS / "shares", 20).stderr
    assert "100% of cpu-clock has no samples\n" in said
