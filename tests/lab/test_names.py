# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernel code, and programs on hosts that only the lab can set up, have their own names or none."""

from collections import Counter
from pathlib import Path

import bounds
import pytest
from pmclab import host

PROGRAMS = Path(__file__).parent / "programs"
SYSTEM_PROGRAMS = Path(__file__).parents[1] / "system/names"
IN_STEP = SYSTEM_PROGRAMS / "in_step.c"
RECORD = "pmcctl record -a -e cycles --stacks none -o /tmp/p"


def first_event(guest, flags):
    return guest.run(f"pmcctl report --dir /tmp/p --format json --limit 0 {flags}").json()["events"][0]


def code_of(guest, which):
    """The share of a process's cycles in each module and function."""
    rows = first_event(guest, f"{which} --by module,function")["rows"]
    total = sum(row["total"] for row in rows)
    assert total > 0, which
    return Counter({(row["module"], row["function"]): row["total"] / total for row in rows})


@pytest.mark.usual(kernel="6.1")
def test_modules_and_bpf_programs_that_come_and_go(lab, kernel):
    guest = lab.boot(kernel=kernel, exact=True)
    guest.install_c(PROGRAMS / "bpf_spin.c")
    modules = ["busy_module", "passing_module"]
    # Starting a process and verifying a program take the debug kernel many times as long.
    turns, milliseconds = (150_000_000, 500) if guest.kernel.debug else (30_000_000, 50)
    for name in modules:
        guest.install_module(PROGRAMS / f"{name}.c")
        script = f"#!/bin/sh\necho $$ >{name}.pid; echo {turns} >/sys/module/{name}/parameters/turns"
        guest.write(f"use_{name}", script, 0o755)
    stays = [f"insmod {name}.ko; sleep 1; ./use_{name}; sleep 0.5; rmmod {name}" for name in modules]
    guest.run(f"""
        insmod pmcsample.ko
        for name in early first second; do cp /usr/local/bin/bpf_spin $name; done
        ./early early {milliseconds} stop &
        until grep -q stopped /proc/$!/status; do sleep 0.1; done
        {RECORD} -- sh -ec "{'; '.join(stays)}; ./first first {milliseconds}
            ./second second {milliseconds}; kill -CONT $!; sleep 0.5"
        """)
    for name in modules:
        assert code_of(guest, f"--pid $(cat {name}.pid)")[f"[{name}]", f"{name}_spin"] > 0.8
    for name in ("early", "first", "second"):
        shares = code_of(guest, f"--process {name}")
        (function,) = [function for module, function in shares if module == "[bpf]"]
        # The rest is the verifier's time.
        assert function.endswith(f"_{name}") and shares["[bpf]", function] > 0.3


def test_hidden_addresses_give_one_row_and_the_reason(lab):
    guest = lab.boot(exact=True)
    guest.run(f"""
        insmod pmcsample.ko
        sysctl kernel.kptr_restrict=2
        {RECORD} -- dd if=/dev/urandom of=/dev/null bs=1M count=3""")
    event = first_event(guest, "--by mode,module,function")
    assert [(row["module"], row["function"]) for row in event["rows"] if row["mode"] == "kernel"] == [
        ("[kernel]", "[kernel]")]
    reasons = {part["module"]: part["reason"] for part in event["unnamed"]}
    assert "kptr_restrict" in reasons["[kernel]"]


@pytest.mark.parametrize("backend", ["msr", "kernel", "timer"])
@pytest.mark.usual(backend="msr")
def test_work_in_step_with_the_sampler(lab, backend):
    guest = lab.boot(exact=True, watchdog=backend != "msr")
    guest.install_c(IN_STEP)
    guest.run(f"insmod pmcsample.ko; {RECORD} --backend {backend} -F 1000 -- in_step 1500")
    shares = code_of(guest, "--process in_step")
    a, b = shares["in_step", "a"], shares["in_step", "b"]
    assert a / (a + b) == bounds.share(0.2, samples=1500)


def test_two_btrfs_subvolumes_with_one_inode_number(lab, tmp_path):
    """The path that the brief programs had holds another file for the profiler."""
    guest = lab.boot()
    for name in ("seen", "run"):
        host.run("gcc", "-O1", "-static", f"-DHOT={name}", SYSTEM_PROGRAMS / "spin.c", "-o", tmp_path / name)
        guest.put(tmp_path / name, f"/tmp/{name}")
    guest.install(Path("/sbin/mkfs.btrfs"), Path("/bin/btrfs"))
    for module in ("loop", "crc32c_generic", "btrfs"):
        guest.modprobe(module)
    guest.write("/tmp/once", "mount --bind /tmp/disk/run /tmp/app; exec /tmp/app/p 3")
    inodes = guest.run("""
        cd /tmp; truncate -s 16M image; mkfs.btrfs -q --mixed image >&2
        mkdir disk app; mount -o loop image disk
        for name in seen run; do btrfs -q subvolume create disk/$name; cp $name disk/$name/p; done
        mount --bind disk/seen app; sleep 0.1; stat -c %i disk/*/p
        pmcctl record --source perf -e cpu-clock -F 997 --stacks none -o /tmp/p -- \\
            sh -c 'for i in $(seq 60); do unshare -m sh /tmp/once; done'""").stdout.split()
    assert len(inodes) == 2 and len(set(inodes)) == 1
    shares = code_of(guest, "--process p --mode user")
    # A program that has ended before its file is opened may stay unnamed.
    assert shares["p", "seen"] == 0 and shares["p", "run"] > 0


@pytest.mark.thorough
def test_128000_mappings(lab):
    guest = lab.boot(exact=True)
    guest.install_c(SYSTEM_PROGRAMS / "placed.c", flags=["-no-pie"])
    guest.run("""
        sysctl vm.max_map_count=300000; insmod pmcsample.ko
        pmcctl record -e cycles:u -o /tmp/p -- placed crowded 256000 </dev/null""", timeout=600)
    shares = code_of(guest, "")
    assert shares["placed", "a"] > 0.9 and not any(module == "[unknown]" for module, _ in shares)
