# SPDX-License-Identifier: GPL-2.0-or-later
"""Call stacks from the module, through the daemon's tables and uploads."""

import re
import subprocess
from pathlib import Path

import pytest
from call_stacks import DEBIAN_PROGRAMS, assert_whole_in_main, is_descent, share, stacks_in
from pmclab import ROOT

WORKLOADS = ROOT / "build/tests/bin"


def record(guest, flags, command):
    """The stacks, and the percentage of them that were walked in the NMI."""
    messages = guest.run(f"pmcctl record --raw /tmp/raw {flags} -- {command}").stderr
    in_place = re.search(r"([\d.]+)% walked in place", messages)
    return list(stacks_in(guest.run("cat /tmp/raw").stdout)), float(in_place[1]) if in_place else 0


def boot(lab, backend="msr", **choices):
    guest = lab.boot(watchdog=backend != "msr", **choices)
    guest.install("recursion", "recursion_fp")
    guest.run("insmod pmcsample.ko")
    return guest


def in_bottom(stacks):
    return [stack for stack in stacks if "bottom" in stack.names]


@pytest.mark.parametrize("name, scale", [("sqlite3", 20), ("xz", 15), ("python3", 15), ("cc1plus", 10)])
@pytest.mark.usual(name="cc1plus")
def test_debians_programs_have_whole_stacks(lab, name, scale):
    cc1plus = subprocess.check_output(["/usr/bin/g++", "-print-prog-name=cc1plus"], text=True).strip()
    program = Path(cc1plus if name == "cc1plus" else f"/usr/bin/{name}")
    # Otherwise a busy host adds context switches, in the middle of which no stack can be read.
    guest = boot(lab, exact=True)
    guest.put(program.resolve(), f"/opt/{name}")
    guest.install(program)
    if name == "python3":
        guest.put(Path("/usr/lib/python3.11/encodings"), "/usr/lib/python3.11/encodings")
    script = DEBIAN_PROGRAMS[name].format(scale=scale, cc1plus=f"/opt/{name}",
                                          python="PYTHONHOME=/usr /opt/python3")
    guest.write("/tmp/work", re.sub(r"(^|\| )(sqlite3|xz) ", r"\1/opt/\2 ", script))
    stacks, _ = record(guest, "--backend msr -e cycles -c 400000", "sh /tmp/work")
    assert_whole_in_main([stack for stack in stacks if stack.process == name], program)


@pytest.mark.parametrize("pmu, backend",
                         [("intel", "msr"), ("amd", "msr"), ("intel", "kernel"), ("none", "timer")])
@pytest.mark.usual(kernel="6.12", backend="kernel")
def test_a_recursion_100_deep(lab, kernel, pmu, backend):
    guest = boot(lab, backend, kernel=kernel, pmu=pmu, exact=True)
    stacks, _ = record(guest, f"--backend {backend} -e cycles:u -c 1000000", "recursion 100 30")
    stacks = [stack for stack in stacks if stack.names[0] == "bottom"]
    assert share(stacks, lambda stack: not stack.truncated and is_descent(stack, 100, "main", "_start")) == 1


@pytest.mark.parametrize("sampler", ["record", "daemon"])
@pytest.mark.usual(sampler="daemon")
def test_a_short_program_with_a_200_kib_stack_is_whole_on_its_first_run(lab, sampler):
    guest = boot(lab, exact=True)
    # Its loop has five instructions, so it lives for 300 ms.
    program = "recursion 800 60"
    flags = "--backend msr -e cycles"
    guest.run(f"pmcctl record -o /tmp/store {flags} -- {program}" if sampler == "record" else
              f"pmcd --dir /tmp/store {flags} --start; {program}; pmcctl stop --dir /tmp/store")
    folded = guest.run("pmcctl export --dir /tmp/store --format folded --function bottom").stdout
    weights = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in folded.splitlines())}
    whole = sum(weight for stack, weight in weights.items()
                if ";_start;" in stack and ";main;" + "descend;" * 800 + "bottom" in stack)
    print(f"{whole / sum(weights.values()):.1%} of {sum(weights.values())} are whole")
    assert whole >= 0.9 * sum(weights.values()) > 0


def test_once_warm_a_deep_stack_is_walked_whole_in_the_nmi(lab):
    guest = boot(lab, exact=True)
    guest.run("""
        recursion 800 100000 &
        pmcd -p $! -e cycles:u -c 2000000 --backend msr --stacks unwind --stack-depth 1024 --start
        until [ "$(pmcctl status --format json | sed -n 's/.*"in_place": \\([0-9]*\\).*/\\1/p')" -gt 20 ]; do
            sleep 0.1
        done""")
    before = guest.run("pmcctl mark warm; pmcctl status --format json").json()["stacks"]
    after = guest.run("sleep 0.5; pmcctl stop --format json").json()["stacks"]
    assert after["in_place"] - before["in_place"] >= 0.95 * (after["user"] - before["user"]) > 50
    folded = guest.run("pmcctl export --format folded --since mark:warm --process recursion").stdout
    assert folded and "[truncated]" not in folded
    for line in folded.splitlines():
        assert "_start;" in line and ";main;" + "descend;" * 800 + "bottom " in line


@pytest.mark.usual(kernel="6.12")
def test_samples_in_the_kernel_have_both_sides(lab, kernel):
    guest = boot(lab, kernel=kernel, exact=True)
    stacks, _ = record(guest, "--backend msr -e cycles -c 500000", "recursion 10 30 kernel")
    stacks = [stack for stack in stacks if "do_syscall_64" in stack.names and "getppid" in stack.names]
    assert share(stacks, lambda stack: not stack.truncated and is_descent(stack, 10, "main")) == 1


def test_frame_pointers(lab):
    stacks, _ = record(boot(lab, exact=True), "--backend msr -e cycles:u -c 500000 --stacks fp",
                       "recursion_fp 50 10")
    assert share(in_bottom(stacks), lambda stack: is_descent(stack, 50, "main")) == 1


def test_a_library_that_takes_anothers_place_is_not_walked_by_its_table(lab):
    guest = boot(lab, exact=True)
    guest.install("swap_plugins")
    for name in ("plugin_256.so", "plugin_512.so"):
        guest.put(WORKLOADS / name, f"/tmp/{name}")
    stacks, _ = record(guest, "--backend msr -e cycles:u -c 1000000",
                       "sh -c 'swap_plugins 150 /tmp/plugin_256.so /tmp/plugin_512.so >/tmp/addresses'")
    assert len(set(guest.run("cat /tmp/addresses").stdout.split())) == 1
    second = [stack for stack in stacks if stack.modules[0] == "plugin_512.so"]
    assert not any("decoy" in stack.names for stack in stacks)
    assert second[0].truncated and second[0].names == ["work"]
    assert not second[-1].truncated and second[-1].names[:2] == ["work", "main"]
