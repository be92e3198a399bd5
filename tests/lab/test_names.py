# SPDX-License-Identifier: GPL-2.0-or-later
"""Kernel code has its own name, or none and the reason."""

from collections import Counter
from pathlib import Path

import bounds
import pytest

PROGRAMS = Path(__file__).parent / "programs"
IN_STEP = Path(__file__).parents[1] / "system/names/in_step.c"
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
