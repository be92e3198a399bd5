# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl top, and record's progress, in a tmux of the test's own."""

import grp
import os
import re
import shlex
import shutil
import signal
import time

import bounds
import pytest
from fleet import CLOCK, ONE_WINDOW
from product import NOBODY, PATIENCE, PMCCTL, WORKLOADS, assert_one_line, pmcctl, report, run


class Terminal:
    def __init__(self, socket):
        self._words = ["tmux", "-S", socket, "-f", "/dev/null", "-u"]

    def tmux(self, *words, **options):
        return run(*self._words, *words, env={**os.environ, "LC_ALL": "C.UTF-8"}, **options).stdout

    def start(self, *words, size=(80, 24)):
        after = 'echo "status $?"; stty -a | grep -o " icanon"; exec cat'
        script = f"trap : INT; {shlex.join(map(str, words))}; {after}"
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script)

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, pattern, without=None):
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, screen := self.screen(), re.M) or (without and without in screen):
            assert time.monotonic() < deadline, f"no {pattern} in:\n{screen}"
            time.sleep(0.2)
        return screen

    def quit(self, key="q"):
        self.press(key)
        self.wait_for(r"\Astatus 0\n icanon")  # The screen and the terminal's modes are as before.


@pytest.fixture
def terminal(open_folder, root):
    terminal = Terminal(open_folder / "tmux")
    yield terminal
    terminal.tmux("kill-server", status=None)


@pytest.fixture
def busy(spawn):
    return spawn(WORKLOADS / "shares", 1000000)


def names(screen):
    return re.findall(r"^(sixty|thirty|ten) ", screen, re.MULTILINE)


def test_a_hung_process_by_reason(terminal, spawn):
    hung = spawn(WORKLOADS / "waits", "hang", 3)
    terminal.start(PMCCTL, "top", "-p", hung.pid, "-e", "off-cpu")
    terminal.wait_for(r"^lock.* 75\.\d%(.*\n)+other.* 2[45]\.\d%")
    terminal.quit()


def test_from_module_to_function_to_code(terminal, busy):
    terminal.start(PMCCTL, "top", "-p", busy.pid, "-e", "cpu-clock,page-faults")
    terminal.wait_for(r"^module +\*cpu-clock +page-faults\nall .*s/s.*\nshares +\d+\.\d%")
    terminal.press("Enter")
    terminal.wait_for(r"\A([5-9]\d\d|[\d,]{5,}) samples")
    terminal.press("p")
    screen = terminal.wait_for(r"\APAUSED.*\nBy module > shares\nfunction")
    assert names(screen) == ["sixty", "thirty", "ten"]
    assert float(re.search(r"^sixty +([\d.]+)%", screen, re.MULTILINE)[1]) / 100 == bounds.share(0.6, 500)
    time.sleep(1.5)  # Longer than a refresh, in which nothing may change.
    assert terminal.screen() == screen

    terminal.press("R")
    assert names(terminal.wait_for(r"\^cpu-clock")) == ["ten", "thirty", "sixty"]
    terminal.press("Right")
    terminal.wait_for(r" cpu-clock +\^page-faults")
    terminal.press("r")
    terminal.wait_for(r"^sixty +[\d.]+ ms/s")
    terminal.press("/", "THIRx", "BSpace", "Enter")
    assert names(terminal.wait_for(r"filter: THIR\n(.*\n)+Enter open")) == ["thirty"]

    terminal.press("Enter", "p")
    screen = terminal.wait_for(r"shares > thirty\n(.*\n)+.*mul", without="PAUSED")
    terminal.wait_for(r"\d\.\d.*mul|mul.*\n.*\d\.\d", without=screen.splitlines()[0])
    terminal.press("BSpace", "BSpace", "BSpace")
    terminal.wait_for(r"^By module\n")
    terminal.press("Tab", "Tab")
    terminal.wait_for(r"^By process\n(.*\n){2}shares ")
    terminal.quit()


@pytest.mark.threads
def test_small_and_resized_windows(terminal, spawn, tmp_path):
    name = "\u6f22\u5b57 \x1b[2J" + "long" * 30
    busy = spawn(shutil.copy(WORKLOADS / "shares", tmp_path / name), 1000000)
    events = "cpu-clock,page-faults,context-switches,cpu-migrations"
    terminal.start(PMCCTL, "top", "-p", busy.pid, "-e", events, size=(30, 4))
    terminal.wait_for(r"\Amodule +\*cpu-clock >\nall .*\n\u6f22.*%$")
    terminal.press("Left")
    terminal.wait_for(r"\*cpu-migrations<")
    terminal.press("Right")
    for size in [(1, 1), (200, 2), (3, 50)]:
        terminal.resize(*size)
        terminal.press("Enter", "Enter", "End", "?", "x", "BSpace", "BSpace", "Home")
    terminal.resize(120, 10)
    screen = terminal.wait_for(r"\*cpu-clock +page-faults +context-sw.* +cpu-migrations\n(.*\n)+.*quit\n\Z")
    assert "\u6f22\u5b57 \\x1b[" in screen and len(screen.splitlines()) == 10, screen
    terminal.quit("C-c")


@pytest.mark.threads
def test_it_watches_a_daemon_without_changing_its_windows(terminal, open_folder, start_daemon, busy):
    store = open_folder / "store"
    daemon = start_daemon(store, *CLOCK, *ONE_WINDOW, "--start", "--group", "staff")
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}"]
    member = f"--groups={grp.getgrnam('staff').gr_gid}"
    terminal.start(*as_nobody, member, open_folder / "pmcctl", "top", "--dir", store)
    for _ in range(3):
        seen = terminal.wait_for(r"pmcd, source perf(.*\n)+shares ").splitlines()[0]
        terminal.wait_for("samples", without=seen)
    daemon.ask("stop")
    terminal.wait_for("pmcd is idle")
    stored = report(store, "--idle")
    assert (stored["windows"], stored["events"][0]["samples"]) == (1, daemon.status()["samples"])

    terminal.tmux("new-window", *as_nobody, "--clear-groups", "sh", "-c",
                  f"{open_folder}/pmcctl top --dir {store}; exec cat")
    terminal.wait_for("no permission to watch")
    terminal.tmux("kill-window")
    daemon.end(signal.SIGTERM)
    terminal.wait_for("no pmcd is running")
    terminal.quit()


def test_watched_windows_still_end_on_time(terminal, store, start_daemon):
    daemon = start_daemon(store, *CLOCK, "--start", "--window", "2s")
    terminal.start(PMCCTL, "top", "--dir", store, "--refresh", "500ms", "--duration", "4500ms")
    terminal.wait_for("status 0")
    daemon.ask("shutdown")
    stored = report(store)
    assert 2 <= stored["windows"] <= stored["events"][0]["active_seconds"] / 1.9 + 1


def test_wrong_uses(terminal, store):
    assert_one_line(pmcctl("top", status=2), "needs a terminal")
    terminal.start("sh", "-c", f"{PMCCTL} top --dir {store}; {PMCCTL} top --dir {store} -F 99; "
                   f"TERM=dumb {PMCCTL} top -e cpu-clock", size=(300, 10))
    terminal.wait_for("no pmcd is running.*\n.*leave one of them out\n.*type 'dumb'.*\nstatus 1")


def test_record_shows_progress_only_on_a_terminal(terminal, store):
    words = ["record", "-o", store, "-e", "cpu-clock", "-a"]
    terminal.start(PMCCTL, *words, size=(200, 24))
    first = re.search(r"recording: .*", terminal.wait_for(r"^recording: .* s, \d+ samples, \d+ lost$"))[0]
    assert terminal.wait_for("^recording: ", without=first).count("recording: ") == 1
    terminal.press("C-c")
    assert "recording: " not in terminal.wait_for("to see them")
    assert "recording: " not in pmcctl(*words, "--duration", "1200ms").stderr
