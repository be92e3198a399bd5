# SPDX-License-Identifier: GPL-2.0-or-later
"""The files at -o and --raw: what was there survives a failure, and profiles are private."""

import os
import resource
import signal
import stat
from pathlib import Path

import pytest
from product import NOBODY, PATIENCE, PMCCTL, ROOT, assert_one_line, pmcctl, run, wait_until

OLD = "what was here before\n" * 1000
WRAPPERS = [["record", "--raw"], ["trace", "-o"], ["stat", "-o"]]


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/file").write_text(OLD)
    return tmp_path / "out/file"


@pytest.fixture
def export(store):
    pmcctl("replay", ROOT / "tests/fixtures/raw-v1.jsonl", "-o", store)
    return ["export", "--dir", store, "--format", "folded", "-o"]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def assert_untouched(old):
    assert old.read_text() == OLD and os.listdir(old.parent) == [old.name]


def allow_tiny_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))


@pytest.mark.parametrize("words", WRAPPERS)
def test_a_mistyped_command_or_a_failed_write_destroys_nothing(old, words):
    pmcctl(*words, old, "-e", "cpu-clock", "--", "/no/such/program", status=127)
    assert_untouched(old)
    result = pmcctl(*words, old, "-e", "cpu-clock", "--", "true", preexec_fn=allow_tiny_files, status=1)
    assert str(old) in result.stderr
    assert_untouched(old)


@pytest.mark.parametrize("words", WRAPPERS)
def test_a_file_that_cannot_be_written_is_refused_before_the_command(tmp_path, words):
    pmcctl(*words, tmp_path / "no/folder", "-e", "cpu-clock", "--", "touch", tmp_path / "ran", status=1)
    assert not (tmp_path / "ran").exists()


def test_a_failed_export_destroys_nothing(old, export):
    limit = 33_000  # Room for the store's own index, and not for the page.
    result = pmcctl(*export, old, "--format", "html", status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert str(old) in result.stderr
    assert_untouched(old)


def test_profiles_are_for_their_owner_and_counts_for_the_usual_readers(old, export):
    command = ["-e", "cpu-clock", "--", "true"]
    for before, after in ((export, []), (WRAPPERS[0], command), (WRAPPERS[1], command)):
        old.chmod(0o644)
        for path in (old, old.with_name(before[0])):
            pmcctl(*before, path, *after, umask=0o022)
            assert mode(path) == 0o600
    old.chmod(0o664)
    for path, expected in ((old, 0o664), (old.with_name("counts"), 0o644)):
        pmcctl("stat", "-o", path, *command, umask=0o022)
        assert mode(path) == expected and "cpu-clock" in path.read_text()


def test_links_and_descriptors_lead_where_they_did(old, export):
    folded = pmcctl(*export, "-").stdout
    link = old.with_name("link")
    link.symlink_to(old.name)
    pmcctl(*export, link)
    assert link.is_symlink() and old.read_text() == folded
    run("sh", "-c", f'"$@" /dev/stdout >>{old}', "sh", PMCCTL, *export)
    assert old.read_text() == 2 * folded
    old.unlink()
    pmcctl(*export, link)
    assert link.is_symlink() and old.read_text() == folded


def test_a_file_of_ones_own_in_a_folder_that_is_not(open_folder, root):
    mine = open_folder / "closed/mine"
    mine.parent.mkdir(mode=0o755)
    mine.write_text(OLD)
    os.chown(mine, NOBODY, NOBODY)
    stream = (ROOT / "tests/fixtures/raw-v1.jsonl").read_text()
    run("./pmcctl", "replay", "-", "-o", "store", input=stream, cwd=open_folder, user=NOBODY)
    words = ["./pmcctl", "export", "--dir", "store", "--format", "folded", "-o"]
    run(*words, mine, cwd=open_folder, user=NOBODY)
    assert mine.read_text() == run(*words, "-", cwd=open_folder, user=NOBODY).stdout and mode(mine) == 0o600


def test_a_folder_that_is_swapped_meanwhile_leads_nowhere_else(old, tmp_path):
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/file").touch()
    script = f"cd {tmp_path}; mv chosen moved; ln -s out chosen"
    pmcctl("stat", "-e", "cpu-clock", "-o", tmp_path / "chosen/file", "--", "sh", "-c", script)
    assert_untouched(old)
    assert "cpu-clock" in (tmp_path / "moved/file").read_text()


def test_another_users_pipe_in_a_shared_folder_gets_no_profile(open_folder, export, root):
    open_folder.chmod(0o1777)
    os.mkfifo(open_folder / "pipe")
    os.chown(open_folder / "pipe", NOBODY, NOBODY)
    assert_one_line(pmcctl(*export, open_folder / "pipe", status=1), "another user's")


@pytest.mark.parametrize("words", WRAPPERS)
def test_the_wait_for_a_pipes_reader_can_be_ended(tmp_path, spawn, words):
    os.mkfifo(tmp_path / "pipe")
    process = spawn(PMCCTL, *words, tmp_path / "pipe", "-e", "cpu-clock", "--", "true")
    wait_until(lambda: Path(f"/proc/{process.pid}/wchan").read_text() in ("wait_for_partner", "fifo_open"))
    process.terminate()
    assert process.wait(PATIENCE) == -signal.SIGTERM


def test_the_daemons_log_leaves_other_files_alone(start_daemon, store, old):
    store.mkdir()
    (store / "pmcd.log").symlink_to(old)
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    daemon.ask("shutdown")
    assert "there will be no log" in daemon.messages
    assert_untouched(old)
