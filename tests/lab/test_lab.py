# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab's own promises: faithful output, and no failure of the kernel that goes unnoticed."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from pmclab import ROOT, CommandFailed, GuestDied, KernelWarning

PROGRAMS = Path(__file__).parent / "programs"
MISBEHAVE = PROGRAMS / "misbehave.c"
BARE = {"with_module": False, "with_programs": False}


def scripts_lab(*arguments):
    return subprocess.run([ROOT / "scripts/lab", "--no-module", "--no-programs", *arguments],
                          capture_output=True)


def test_output_and_status_pass_through_unchanged(tmp_path):
    noise = random.Random(1).randbytes(700_000)
    (tmp_path / "sub folder").mkdir()
    (tmp_path / "sub folder/noise").write_bytes(noise)
    script = 'cat "/share/$1/noise"; printf "a\\r\\n\\0" >&2; exit 7'
    done = scripts_lab("--share", tmp_path, "--", "sh", "-c", script, "sh", "sub folder")
    assert (done.returncode, done.stdout, done.stderr) == (7, noise, b"a\r\n\0")


@pytest.mark.parametrize("arguments, message", [
    (["--", "lab-cpu", "1", "nmi"], b"NMI received for unknown reason"),
    (["--timeout", "1", "--", "sleep", "1000"], b"the guest hung"),
    (["--modprobe", "no-such", "--", "true"], b"no module named no_such"),
])
@pytest.mark.usual(message=b"NMI received for unknown reason")
def test_a_failure_has_its_own_status_and_leaves_standard_output_alone(arguments, message):
    done = scripts_lab(*arguments)
    assert (done.returncode, done.stdout) == (125, b"")
    assert message in done.stderr


@pytest.mark.thorough
def test_exact_runs_repeat():
    script = "perf stat -a -x, -e instructions,cycles sleep 0.01 2>&1"
    command = ["--exact", "--cpus", "1", "--", "sh", "-c", script]
    first, second = scripts_lab(*command), scripts_lab(*command)
    assert int(first.stdout.split(b",")[0]) > 0
    assert first.stdout == second.stdout


def test_commands_run_as_in_a_shell(lab):
    guest = lab.boot(**BARE)
    assert guest.run("id -un; pwd; echo ok >/dev/stdout", user=True).stdout == "user\n/home/user\nok\n"
    assert guest.run(["no-such-program"], check=False).status == 127
    assert guest.run("kill -9 $$", check=False).status == 137
    with pytest.raises(CommandFailed, match="status 1"):
        guest.run("false; true")


def test_a_background_process_outlives_its_command(lab):
    guest = lab.boot(**BARE)
    guest.run("mkfifo go done; (read word <go; seq 30000; echo $word >done) &")
    assert guest.run("echo alive >go; cat done").stdout == "alive\n"


def test_a_breakpoint_that_was_removed_is_not_hit(lab):
    guest = lab.boot(**BARE)
    guest.install_c(PROGRAMS / "patch_running_code.c")
    assert guest.run("patch_running_code").stdout == "0\n"


@pytest.mark.parametrize("how, failure, message", [
    ("warn", KernelWarning, "WARNING:"),
    ("panic", GuestDied, "Kernel panic - not syncing: as asked"),
])
@pytest.mark.usual(how="panic")
def test_kernel_trouble_fails_the_command(lab, how, failure, message):
    guest = lab.boot(**BARE)
    guest.install_module(MISBEHAVE)
    with pytest.raises(failure, match=message):
        guest.run(f"insmod misbehave.ko how={how}")


def test_an_expected_warning_is_no_failure(lab):
    guest = lab.boot(**BARE)
    guest.expect_warning("unknown reason|Dazed and confused")
    guest.run("lab-cpu 1 nmi")
    assert "on CPU 1" in guest.kernel_log()


if os.environ.get("PMCSAMPLE_KERNEL") == "debug":

    @pytest.mark.every_case
    @pytest.mark.parametrize("how, message", [
        ("invert", "circular locking"), ("overrun", "KASAN: slab-out-of-bounds"),
        ("leak", "unreferenced object"),
    ])
    def test_the_debug_kernel_finds_each_kind_of_bug(lab, how, message):
        guest = lab.boot(**BARE)
        guest.install_module(MISBEHAVE)
        with pytest.raises(KernelWarning, match=message):
            guest.run(f"insmod misbehave.ko how={how}")
            guest.finish()
