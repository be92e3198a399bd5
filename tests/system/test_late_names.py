# SPDX-License-Identifier: GPL-2.0-or-later
"""A debug file that arrives after windows were stored. The server is a mock on loopback."""

import os
import subprocess
import threading

from naming import address_of, build, functions
from product import PMCCTL, pmcctl, wait_until
from test_debuginfod import server  # noqa: F401


def test_a_slow_download_names_the_windows_before_it(tmp_path, server):  # noqa: F811
    released = threading.Event()

    class Held(list):
        def append(self, path):
            released.wait(60)

    # The server's program is stripped, and this is the same build with its symbols.
    unnamed = f"A+{address_of(build(tmp_path / 'whole', '-g'), 'a'):#x}"
    server.asked = Held()
    store, stream = tmp_path / "store", tmp_path / "stream"
    words = ["record", "-e", "cpu-clock", "--stacks", "none", "--window", "200ms", "-o", store,
             "--raw", stream, "--", "sh", "-c", "./A 100; exec cat"]
    with subprocess.Popen([PMCCTL, *words], cwd=tmp_path, stdin=subprocess.PIPE,
                          env={**os.environ, "DEBUGINFOD_URLS": server.url}) as recording:
        try:
            wait_until(lambda: stream.exists() and unnamed in stream.read_text())
        finally:
            released.set()
        wait_until(lambda: '"name":"a"' in stream.read_text().replace(" ", ""))
    assert recording.returncode == 0
    # These reports know of no server, so the name is in the store.
    names = functions(store, "--module", "A")
    assert "a" in names and unnamed not in names
    for _ in range(2):
        pmcctl("replay", stream, "-o", tmp_path / "copy")
        assert functions(tmp_path / "copy", "--module", "A") == names
