# SPDX-License-Identifier: GPL-2.0-or-later
"""What a daemon keeps, whatever the clock shows and whatever else is in its folder; and typed times."""

import os
import re
import signal
import stat
import subprocess
import time

import pytest
from made_up_stream import START, stream_of
from product import NOBODY, PMCD, assert_one_line, pmcctl, report, run, samples_by, wait_until

DAY = 86400


def run_daemon(spawn, store, *flags, days_ahead=0):
    """Runs a daemon until it has stored two windows, and so has tidied after one. Returns its log."""
    def has_two_windows():
        found = report(store, "--run", "last")
        return found["runs"][0]["run"] > before and found["windows"] >= 2

    before = report(store, "--run", "last")["runs"][0]["run"]
    # The dynamic linker expands $LIB. Unlike the faketime command, this leaves the daemon our own child.
    clock = {"LD_PRELOAD": "/usr/$LIB/faketime/libfaketimeMT.so.1", "FAKETIME": f"{days_ahead:+}d",
             "DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    daemon = spawn(PMCD, "--foreground", "--config", os.devnull, "--dir", store, "--start", "-e", "cpu-clock",
                   "--frequency", 47, "--window", "200ms", *flags, stderr=subprocess.PIPE, text=True,
                   env={**os.environ, **(clock if days_ahead else {})})
    wait_until(lambda: daemon.poll() is not None or has_two_windows())
    daemon.send_signal(signal.SIGTERM)
    log = daemon.communicate()[1]
    assert daemon.returncode == 0, log
    return log


def replay_recent_hours(store, hours):
    stream = stream_of(windows=hours, seconds=3600, start=int(time.time()) - hours * 3600)
    pmcctl("replay", "-", "-o", store, input=stream)


def test_a_wrong_clock_at_the_start_costs_no_history(root, spawn, store):
    replay_recent_hours(store, 5)
    reports = set((store / "reports").iterdir())
    for days in (31, -400, 0):
        assert "deleted" not in run_daemon(spawn, store, days_ahead=days)
    found = report(store, "--by", "pid")
    assert not found["rolled_up"] and samples_by(store, "process")["made-up"] == 50
    assert [round(gap["seconds"] / DAY) for gap in sorted(found["gaps"], key=lambda gap: gap["seconds"])
            if abs(gap["seconds"]) > 100 * DAY] == [-431, 400]
    assert [each["run"] for each in report(store, "--since", "20m")["runs"]] == [4]
    assert reports < set((store / "reports").iterdir())


def test_a_store_that_was_left_for_a_year_opens_whole(root, spawn, store):
    pmcctl("replay", "-", "-o", store, input=stream_of(windows=3, start=START - 400 * DAY))
    run_daemon(spawn, store)
    assert samples_by(store, "process")["made-up"] == 30 and not report(store)["rolled_up"]


def test_what_pruning_takes_is_logged(root, spawn, store):
    replay_recent_hours(store, 30)
    log = run_daemon(spawn, store, "--keep", "1d")
    assert samples_by(store, "process")["made-up"] == 240
    assert re.search(r"to --keep, deleted 6 windows from 20\S+ \S+ to 20", log), log


def test_foreign_files_cost_no_history(root, spawn, store):
    replay_recent_hours(store, 5)
    foreign = {"backup.tar": 2**31, "reports/run-big.txt": 2**31}
    for name, size in foreign.items():
        with open(store / name, "wb") as file:
            file.truncate(size)
    (store / "reserve").write_text("mine")
    (store / "reports/latest.txt").write_text("mine")
    run_daemon(spawn, store)
    assert samples_by(store, "process")["made-up"] == 50 and not report(store)["rolled_up"]
    assert {name: (store / name).stat().st_size for name in foreign} == foreign
    assert (store / "reserve").read_text() == (store / "reports/latest.txt").read_text() == "mine"


@pytest.mark.parametrize("umask, most", [(0o000, 0o640), (0o077, 0o600)])
def test_files_are_private_in_a_folder_that_is_not(store, umask, most):
    (store / "reports").mkdir(parents=True)
    (store / "store.db").touch()
    for path, mode in ((store, 0o777), (store / "reports", 0o777), (store / "store.db", 0o666 & ~umask)):
        path.chmod(mode)
    pmcctl("replay", "-", "-o", store, input=stream_of(), umask=umask)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in store.rglob("*") if path.is_file()}
    assert len(modes) == 8 and all(mode & ~most == 0 for mode in modes.values()), modes


def replay_into(store, status=0, **variables):
    env = {name: value for name, value in os.environ.items() if name != "SUDO_UID"}
    return pmcctl("replay", "-", "-o", store, input=stream_of(), status=status, env={**env, **variables})


@pytest.mark.parametrize("name", ["store.db", "store.db-wal", "store.db-shm", "reports"])
@pytest.mark.parametrize("link", [False, True])
def test_a_strangers_file_is_not_written_through(root, store, tmp_path, name, link):
    store.mkdir()
    store.chmod(0o1777)
    target = tmp_path / "target" if link else store / name
    target.touch()
    target.chmod(0o666)
    if link:
        (store / name).symlink_to(target)
    os.lchown(store / name, NOBODY, NOBODY)
    assert_one_line(replay_into(store, status=1), f"{name} belongs to user {NOBODY}")
    assert (target.stat().st_size, stat.S_IMODE(target.stat().st_mode)) == (0, 0o666)


def test_a_strangers_folder_in_a_public_place_is_refused(root, store, tmp_path):
    tmp_path.chmod(0o1777)
    store.mkdir()
    os.chown(store, NOBODY, NOBODY)
    assert_one_line(replay_into(store, status=1), f"store belongs to user {NOBODY}")
    replay_into(store, SUDO_UID=str(NOBODY))


def test_a_link_leads_only_where_its_owner_could_write(root, store, tmp_path):
    store.mkdir()
    (store / "store.db").symlink_to(tmp_path / "elsewhere")
    for path in (store, store / "store.db"):
        os.lchown(path, NOBODY, NOBODY)
    replay_into(store, status=1)
    assert not (tmp_path / "elsewhere").exists()
    os.lchown(store / "store.db", 0, 0)
    replay_into(store)
    assert samples_by(store, "process") == {"made-up": 10}
    assert (tmp_path / "elsewhere").stat().st_mode & 0o007 == 0


@pytest.mark.parametrize("language", ["C", "de_DE", "fr_FR"])
def test_since_takes_what_date_prints(store, tmp_path, language):
    pmcctl("replay", "-", "-o", store, input=stream_of(windows=6, start=START - 200 * DAY))
    if language != "C":
        run("localedef", "-i", language, "-f", "ISO-8859-15", tmp_path / language)
    env = {**os.environ, "LOCPATH": str(tmp_path), "LC_ALL": language, "TZ": "Europe/Berlin"}
    for flags in ([], ["-u"], ["-R"], ["-Iseconds"], ["-Ins"], ["--rfc-3339=seconds"], ["+%c"]):
        printed = run("date", "-d", f"@{START - 200 * DAY + 20}", *flags, env=env, text=False).stdout
        assert (b"Sun" in printed) == (flags == ["-R"] or language == "C" and flags in ([], ["-u"], ["+%c"]))
        found = pmcctl("report", "--dir", store, "--format", "json", "--since", os.fsdecode(printed), env=env)
        assert '"windows": 4,' in found.stdout, printed


def test_since_takes_the_range_that_a_report_prints(store):
    pmcctl("replay", "-", "-o", store, input=stream_of(windows=6))
    env = {**os.environ, "TZ": "America/New_York"}

    def head(*flags):
        return pmcctl("report", "--dir", store, *flags, env=env).stdout.splitlines()[0]

    part = head("--since", f"@{START + 20}", "--until", f"@{START + 40}")
    assert "2026-12-23 19:00:20 to 19:00:40 EST" in part
    assert head("--since", part.removeprefix("Range")) == part
