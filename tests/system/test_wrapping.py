# SPDX-License-Identifier: GPL-2.0-or-later
"""record, stat and trace leave a command as they found it, and keep their figures however it ends."""

import json
import os
import pty
import signal
import subprocess
import sys

import bounds
import pytest
from product import (PATIENCE, PMCCTL, WORKLOADS, pmcctl, report, run, samples_by, wait_until,
                     wait_until_recording)

SHARES = WORKLOADS / "shares"

# Prints each signal that it gets, and ends at the end of its input.
LISTENER = """
import os, select, signal, sys
heard, tell = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(tell)
for number in (1, 2, 3, 10, 12, 15):
    signal.signal(number, lambda *_: None)
print("ready", flush=True)
while heard in select.select([0, heard], [], [])[0]:
    print(*os.read(heard, 1), flush=True)
sys.exit(9)
"""


@pytest.fixture(params=["record", "stat", "trace"])
def wrapper(request, tmp_path):
    return [PMCCTL, request.param, "-e", "cpu-clock", "-o", tmp_path / "result", "--"]


def test_a_command_inherits_what_it_would_without_us(wrapper):
    odd = ["sh", "-c", 'umask 002; ulimit -Sn 99; exec "$@" <&-', "sh",
           "env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1"]
    for shown in (["grep", "-E", "^(Sig[BI]|Umask|Max open)", "-h", "/proc/self/status", "/proc/self/limits"],
                  ["ls", "/proc/self/fd"]):
        alone = run(*odd, *shown).stdout
        assert run(*odd, *wrapper, *shown).stdout == alone
        if wrapper[1] == "record":
            assert run(*odd, *wrapper[:-1], "--repeat", 2, "--", *shown).stdout == 2 * alone


def test_the_status_is_passed_on_with_sigchld_ignored(wrapper):
    run("env", "--ignore-signal=CHLD", *wrapper, "sh", "-c", "exit 7", status=7)


def test_each_signal_reaches_the_command_once_and_ends_nothing_else(wrapper, spawn):
    process = spawn(*wrapper, sys.executable, "-c", LISTENER, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    text=True, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        os.killpg(process.pid, number)
        assert int(process.stdout.readline()) == number
        # A second copy would come before this one, which is for the wrapper alone.
        os.kill(process.pid, signal.SIGUSR2)
        assert int(process.stdout.readline()) == signal.SIGUSR2
    os.kill(process.pid, signal.SIGTERM)
    assert int(process.stdout.readline()) == signal.SIGTERM
    assert process.communicate(timeout=PATIENCE)[0] == ""
    assert process.returncode == 9


def test_what_outlives_the_command_is_neither_awaited_nor_ended(wrapper):
    orphan = int(run(*wrapper, "sh", "-c", "sleep 1000 >/dev/null 2>&1 & echo $!").stdout)
    with open(f"/proc/{orphan}/stat") as stat:
        state = stat.read().split()[2]
    os.kill(orphan, signal.SIGKILL)
    assert state != "Z"


def test_ctrl_c_ends_a_scripts_loop(wrapper, spawn):
    ours, theirs = pty.openpty()
    script = 'for i in 1 2; do "$@" sh -c "echo ready; exec sleep 100"; exit 3; done'
    shell = spawn("setsid", "--ctty", "bash", "-c", script, "bash", *wrapper, stdin=theirs,
                  stdout=subprocess.PIPE)
    assert shell.stdout.readline() == b"ready\n"
    os.write(ours, b"\x03")
    assert shell.wait(timeout=PATIENCE) == -signal.SIGINT
    assert os.path.exists(wrapper[-2])


def test_sampling_outlasts_a_hangup_under_nohup(store):
    script = f"kill -HUP 0; {SHARES} 300"
    used = int(run("nohup", PMCCTL, "record", "-e", "cpu-clock", "-F", 4000, "-o", store, "--",
                   "sh", "-c", script, start_new_session=True).stdout)
    assert report(store)["events"][0]["total"] == bounds.cpu_time(used, 4000)


def test_so_does_the_sampling_of_a_process(store, spawn):
    process = spawn("sh", "-c", f"read go; {SHARES} 100", stdin=subprocess.PIPE)
    recorder = spawn("nohup", PMCCTL, "record", "-o", store, "-e", "cpu-clock", "-p", process.pid,
                     "--window", "100ms", stdout=subprocess.DEVNULL)
    wait_until_recording(store)
    recorder.send_signal(signal.SIGHUP)
    process.communicate(b"\n")
    assert recorder.wait(timeout=PATIENCE) == 0
    assert samples_by(store, "module")["shares"] > 10


def test_a_commands_tidying_up_is_sampled(store):
    script = f"trap '{SHARES} 100; exit 4' INT; kill -INT 0"
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--", "sh", "-c", script, start_new_session=True,
           status=4)
    assert samples_by(store, "module")["shares"] > 10


def test_a_recorder_that_is_killed_has_stored_its_first_seconds(store, spawn):
    recorder = spawn(PMCCTL, "record", "-e", "cpu-clock", "-o", store, "--", SHARES, 10**9,
                     start_new_session=True)

    def stored():
        result = pmcctl("report", "--dir", store, "--format", "json", status=None)
        return result.returncode == 0 and json.loads(result.stdout)["events"]

    first = wait_until(stored)[0]
    os.killpg(recorder.pid, signal.SIGKILL)
    assert first["active_seconds"] < 9, "the usual window is 10 s"
    assert report(store)["events"][0]["samples"] >= first["samples"] > 0


def test_our_own_failure_leaves_the_command_and_the_store_alone(store, tmp_path):
    script = f"{SHARES} 100; sleep 1.5; touch {tmp_path}/finished"
    for flags in (["-o", store], []):
        result = pmcctl("record", "-e", "cpu-clock", *flags, "--raw", "/dev/full", "--", "sh", "-c", script,
                        status=1)
        assert "/dev/full" in result.stderr
        (tmp_path / "finished").unlink()
    assert samples_by(store, "module")["shares"] > 10
