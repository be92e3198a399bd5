# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that take seconds each to read. Windows are stored without them, and their names join later."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from naming import build
from product import NOBODY, PMCCTL, pmcctl, report, run, samples_by, wait_until

COPIES = 40
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


class SlowFiles:
    """Copies of a stripped program without a build ID. Before its debug file is found, another of 2 GiB must
    be checksummed. Only a sampler is told where they are, so a report's names are the store's."""

    def __init__(self, folder):
        self.folder = folder
        self.decoy = folder / "first/slow.debug"
        real = folder / "second/slow.debug"
        for path in (self.decoy, real):
            path.parent.mkdir()
        program = build(folder / "program", "-g", "-Wl,--build-id=none")
        run("objcopy", "--only-keep-debug", program, real)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={real}", program)
        os.truncate(shutil.copy(real, self.decoy), 2 << 30)
        self.paths = [shutil.copy(program, folder / f"slow{number}") for number in range(COPIES)]
        self.flags = ["-e", "cpu-clock", "--window", "200ms", "--debug-dir", self.decoy.parent,
                      "--debug-dir", real.parent]

    def run_all(self):
        for path in self.paths:
            run(path, 15)

    def make_quick(self):
        self.decoy.unlink()


@pytest.fixture
def slow(open_folder):
    return SlowFiles(open_folder)


@pytest.fixture
def store(open_folder):
    return open_folder / "store"


def unnamed(store):
    """The reason for each of the slow modules that has unnamed code."""
    return {part["module"]: part["reason"] for part in report(store)["events"][0]["unnamed"]
            if part["module"].startswith("slow")}


def pending(store):
    return {module for module, reason in unnamed(store).items() if "names are pending" in reason}


def by_module(store):
    return samples_by(store, "module", "--module", "slow*")


def modules_with(store, function):
    return set(samples_by(store, "module", "--module", "slow*", "--function", function))


def start_behind(start_daemon, store, slow, *flags):
    """A daemon that has stored all the samples of the slow programs, and is still reading them."""
    daemon = start_daemon(store, "--start", "--pid", os.getpid(), *slow.flags, *flags)
    slow.run_all()
    pmcctl("mark", "--dir", store, "ran")
    assert len(by_module(store)) == COPIES
    assert len(pending(store)) > COPIES / 2
    return daemon


@pytest.mark.parametrize("stacks", ["none", "unwind"])
def test_windows_and_other_users_do_not_wait(start_daemon, store, slow, stacks):
    metrics = slow.folder / "metrics.prom"
    daemon = start_behind(start_daemon, store, slow, "--stacks", stacks, "--metrics-file", metrics)
    early = by_module(store)
    for path in slow.paths:
        os.unlink(path)

    run(build(slow.folder / "quick", hot="b"), 200, **AS_NOBODY)
    pmcctl("mark", "--dir", store, "ran")
    wait_until(lambda: "b" in samples_by(store, "function", "--module", "quick"))
    status = daemon.status()
    assert status["lost"] == 0
    naming = status["naming"]
    assert naming["files"] > COPIES / 4 and naming["seconds"] == naming["oldest"][0]["seconds"] > 0
    assert len(naming["oldest"]) == 10
    wait_until(lambda: f"\n          {slow.folder}/slow" in daemon.ask("status").stdout)
    assert "naming    behind on " in daemon.ask("status").stdout
    wait_until(lambda: "\npmcsample_naming_files 0\n" not in metrics.read_text())

    outsider = run(slow.folder / "pmcctl", "status", "--dir", store, "--format", "json", **AS_NOBODY)
    assert json.loads(outsider.stdout)["naming"]["oldest"] is None

    slow.make_quick()
    wait_until(lambda: not pending(store))
    assert by_module(store) == early and unnamed(store) == {}
    assert modules_with(store, "a") == set(early)
    rows = report(store, "--by", "module,function", "--module", "slow*")["events"][0]["rows"]
    assert sum(row["function"] == "a" for row in rows) == COPIES


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_next_daemon_names_the_files_that_ran(start_daemon, spawn, store, slow, ending):
    daemon = start_daemon(store, "--start", "--pid", os.getpid(), "--stacks", "none", *slow.flags)
    # These two keep both of the user's readers busy.
    for path in slow.paths[-2:]:
        run(path, 15)
    # Only its process still leads to this file.
    hidden = slow.folder / "hidden"
    shutil.copy(slow.paths[0], hidden)
    process = spawn("sh", "-c", f"exec 3<{hidden}; rm {hidden}; exec /dev/fd/3 60000")
    wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe").startswith(str(hidden)))
    slow.run_all()
    process.send_signal(signal.SIGSTOP)
    pmcctl("mark", "--dir", store, "ran")
    daemon.end(ending)
    left = pending(store)
    assert len(left) > COPIES / 2
    early = by_module(store)

    # The inode, its size and its time of writing stay, and its code is another build's.
    replaced = slow.folder / min(left)
    before = replaced.stat()
    with open(replaced, "r+b") as file:
        file.write(build(slow.folder / "other", "-Wl,--build-id=none", hot="b").read_bytes())
        file.truncate(max(before.st_size, file.tell()))
    os.utime(replaced, ns=(before.st_atime_ns, before.st_mtime_ns))

    slow.make_quick()
    daemon = start_daemon(store, "--pid", os.getpid(), "--stacks", "none", *slow.flags)
    wait_until(lambda: not pending(store))
    daemon.ask("shutdown")
    for path in slow.paths:
        os.unlink(path)
    assert by_module(store) == early
    assert modules_with(store, "a") == set(early) - {replaced.name}
    assert list(unnamed(store)) == [replaced.name] and "gone or changed" in unnamed(store)[replaced.name]
    assert not modules_with(store, "b")
    assert "a" in samples_by(store, "function", "--module", "hidden")


def start_recording(spawn, store, slow):
    """A recording that has stored its last window, and waits for names."""
    script = "; ".join(f"{path} 15" for path in slow.paths)
    recording = spawn(PMCCTL, "record", "-o", store, "--raw", slow.folder / "stream", "--stacks", "none",
                      *slow.flags, "--", "sh", "-c", script, stderr=subprocess.PIPE, text=True)
    assert any("waiting for" in line for line in recording.stderr)
    assert len(by_module(store)) == COPIES and pending(store)
    return recording


def test_a_recording_ends_with_its_names(spawn, store, slow):
    recording = start_recording(spawn, store, slow)
    slow.make_quick()
    assert recording.wait() == 0
    for path in slow.paths:
        os.unlink(path)
    assert len(modules_with(store, "a")) == COPIES and unnamed(store) == {}
    assert "pending" not in (store / "reports/latest.txt").read_text()

    stream = slow.folder / "stream"
    assert any(json.loads(line).get("late_frames") for line in stream.read_text().splitlines())
    pmcctl("replay", stream, "-o", slow.folder / "copy")
    for copy in (stream, slow.folder / "copy"):
        assert unnamed(copy) == {}
        assert samples_by(copy, "address") == samples_by(store, "address")


def test_a_signal_ends_the_wait_and_a_report_reads_the_files_itself(spawn, store, slow):
    recording = start_recording(spawn, store, slow)
    recording.terminate()
    recording.wait()
    left = pending(store)
    assert len(left) > COPIES / 4
    assert "names are pending" in " ".join((store / "reports/latest.txt").read_text().split())
    module = min(left)
    flags = ["--module", module, "--debug-dir", slow.folder / "second"]
    assert "a" in samples_by(store, "function", *flags)
    assert "spin.c" in pmcctl("annotate", "--dir", store, *flags, "a").stdout
