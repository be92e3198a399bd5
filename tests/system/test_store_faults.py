# SPDX-License-Identifier: GPL-2.0-or-later
"""A store that is damaged or taken away, a disk that takes no writes, and filesystems that others share."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from made_up_stream import stream_of
from product import (PMCCTL, PMCD, assert_one_line, pmcctl, report, run, samples_by, wait_until,
                     wait_until_recording)

SAMPLING = ("--config", os.devnull, "--start", "-e", "cpu-clock", "--stacks", "none", "--window", "200ms")
NFS, FUSE = "0x6969", "0x65735546"


def status_of(store):
    """None while no daemon answers."""
    result = pmcctl("status", "--dir", store, "--format", "json", status=None)
    return json.loads(result.stdout) if result.returncode == 0 else None


def wait_for_status(store, condition):
    return wait_until(lambda: (status := status_of(store)) and condition(status["store"]) and status)


def wait_for_windows(store):
    stored = wait_until(lambda: status_of(store))["store"]["windows_stored"]
    return wait_for_status(store, lambda health: health["windows_stored"] >= stored + 2)


@pytest.fixture(scope="module")
def fake_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("fake") / "fake_filesystem.so"
    run("cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("fake_filesystem.c"))
    return library


@pytest.fixture
def faked(fake_library, store):
    """faked(VARIABLE=value) gives an environment in which the store is on the fake filesystem."""
    return lambda **variables: {**os.environ, "LD_PRELOAD": str(fake_library), "FAKE_FOLDER": str(store),
                                "ASAN_OPTIONS": "verify_asan_link_order=0", **variables}


@pytest.mark.threads
def test_a_damaged_store_is_kept_read_and_told_of(store, tmp_path, start_daemon):
    pmcctl("replay", "-", "-o", store, input=stream_of(windows=3))
    daemon = start_daemon(store, *SAMPLING, "--metrics-file", tmp_path / "m.prom")
    daemon.ask("stop")
    with open(store / "store.db", "r+b") as file:
        file.write(bytes(4096))
    damaged = (store / "store.db").read_bytes()
    daemon.ask("start")
    health = wait_for_windows(store)["store"]

    kept = store / "store.db.damaged-1"
    assert kept.read_bytes() == damaged
    assert (health["problem"], health["windows_dropped"]) == (None, 0)
    assert (health["damaged_files"], health["damaged_bytes"]) == ([str(kept)], len(damaged))
    assert "was damaged" in health["last_repair"] and kept.name in daemon.ask("status").stdout
    daemon.ask("shutdown")
    assert f"kept as {kept}" in (store / "pmcd.log").read_text()
    metrics = (tmp_path / "m.prom").read_text().splitlines()
    assert f"pmcsample_store_damaged_bytes {len(damaged)}" in metrics
    assert f"pmcsample_store_repairs_total {health['repairs']}" in metrics
    assert samples_by(store, "process")["made-up"] == 30
    assert f"{kept} is damaged; what can be read of it is shown" in report(store)["warnings"]


@pytest.mark.threads
def test_a_folder_that_is_taken_away_comes_back(store, tmp_path, start_daemon):
    daemon = start_daemon(store, *SAMPLING)
    before = wait_for_windows(store)["store"]["windows_stored"]
    store.rename(tmp_path / "moved")
    assert wait_for_windows(store)["store"]["windows_dropped"] == 0
    assert report(tmp_path / "moved")["windows"] >= before
    wait_until(lambda: "was moved to" in (store / "pmcd.log").read_text())

    daemon.ask("stop")
    daemon.send(signal.SIGSTOP)  # Or it would put back some files before the others are gone.
    shutil.rmtree(store)
    daemon.send(signal.SIGCONT)
    wait_for_status(store, lambda health: "was deleted" in health["last_repair"])
    assert_one_line(run(PMCD, "--dir", store, *SAMPLING, status=1), "is already writing")
    pmcctl("mark", "back", "--dir", store)
    assert [marker["name"] for marker in report(store)["markers"]] == ["back"]


@pytest.mark.parametrize("error, problem, reason", [
    pytest.param(errno.ENOSPC, "is full", "the disk was full", marks=pytest.mark.thorough),
    (errno.EDQUOT, "the quota", "the disk quota was used up"),
    pytest.param(errno.EROFS, "is read-only", "the disk was read-only", marks=pytest.mark.thorough),
    (errno.EIO, "fails: Input/output error", "the disk failed")])
def test_a_disk_that_takes_no_write_is_named_after_a_kill(root, spawn, store, tmp_path, faked, error, problem,
                                                          reason):
    switch = tmp_path / "errno"
    daemon = spawn(PMCD, "--foreground", "--dir", store, *SAMPLING, env=faked(FAKE_ERRNO_FILE=str(switch)))
    spawn("sh", "-c", "while :; do :; done")
    wait_for_status(store, lambda health: health["windows_stored"] > 0)
    switch.write_text(str(error))
    status = wait_for_status(store, lambda health: health["samples_dropped"] > 0)
    assert problem in status["store"]["problem"]
    assert status["lost"] >= status["lost_by_reason"]["store_failed"] >= status["store"]["samples_dropped"]
    daemon.kill()
    daemon.wait()

    spawn(PMCD, "--foreground", "--dir", store, *SAMPLING)
    wait_for_status(store, lambda health: health["windows_stored"] > 0)
    found = report(store, "--run", "1")
    assert found["events"][0]["lost_by_reason"]["store_failed"] >= status["store"]["samples_dropped"]
    assert [gap["reason"] for gap in found["gaps"]] == [reason]


def test_a_daemon_refuses_nfs_but_not_fuse(root, spawn, store, faked):
    store.mkdir()
    refused = run(PMCD, "--dir", store / "new", *SAMPLING, env=faked(FAKE_TYPE=NFS), status=1)
    assert_one_line(refused, "is on NFS", "a local disk")
    assert not list(store.iterdir())
    spawn(PMCD, "--foreground", "--dir", store, *SAMPLING, env=faked(FAKE_TYPE=FUSE))
    wait_for_status(store, lambda health: health["windows_stored"] > 0)
    pmcctl("report", "--dir", store, env=faked(FAKE_TYPE=FUSE))


def test_a_recording_on_nfs_is_for_one_machine_until_it_ends(spawn, store, tmp_path, faked):
    nfs = faked(FAKE_TYPE=NFS)
    recorder = spawn(PMCCTL, "record", "-o", store, "-e", "cpu-clock", "--window", "100ms", "--", "cat",
                     stdin=subprocess.PIPE, env=nfs)
    wait_until_recording(store)
    pmcctl("report", "--dir", store, env=nfs)
    note = store / "pmcd.writer"
    opening, _, device, _ = note.read_text().split(maxsplit=3)
    recorder.stdin.close()
    assert recorder.wait() == 0 and not note.exists()

    # A reader must not write to the index, which its machine would send back to the server.
    (store / "store.db-shm").write_bytes(b"from another machine")
    assert json.loads(pmcctl("report", "--dir", store, "--format", "json", env=nfs).stdout)["windows"] > 0
    assert (store / "store.db-shm").read_bytes() == b"from another machine"

    note.touch()
    note.write_text(f"{opening} another-boot {device} {note.stat().st_ino} elsewhere\n")
    for words in (["report", "--dir", store], ["replay", "-", "-o", store]):
        result = pmcctl(*words, input=stream_of(), env=nfs, status=1)
        assert_one_line(result, "is being written on the machine elsewhere", f"delete {note}")
    shutil.copytree(store, tmp_path / "copy", symlinks=True)
    assert report(tmp_path / "copy")["windows"] > 0


def test_a_store_that_its_server_has_open_is_not_read_over_nfs(store, faked):
    pmcctl("replay", "-", "-o", store, input=stream_of())
    connection = sqlite3.connect(store / "store.db")
    connection.execute("SELECT * FROM runs").fetchall()
    assert_one_line(pmcctl("report", "--dir", store, env=faked(FAKE_TYPE=NFS), status=1), "is in use")
    connection.close()
    pmcctl("report", "--dir", store, env=faked(FAKE_TYPE=NFS))
