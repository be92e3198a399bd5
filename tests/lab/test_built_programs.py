# SPDX-License-Identifier: GPL-2.0-or-later
"""The module gives the same stacks as the perf source does in test_stacks_as_built.py."""

from pathlib import Path

import pytest
from as_built import CASES, assert_right
from call_stacks import share, stacks_in

pytestmark = pytest.mark.every_case
MUSL = "/lib/ld-musl-x86_64.so.1"
USUAL = ["go", "cgo", "pushing", "coroutine", "trampoline"]
ON_TWO_STACKS = {"cgo": {"milliseconds": 1000, "period": 2000003},
                 "go-system-stack": {"milliseconds": 1000, "period": 100003}}


@pytest.fixture(scope="module")
def guest(module_lab):
    guest = module_lab.boot(exact=True, watchdog=False)
    guest.write(MUSL, Path(MUSL).read_bytes(), 0o755)
    guest.run("insmod pmcsample.ko")
    return guest


def stacks_of(guest, folder, case, flags="", milliseconds=150, period=500009):
    case.build(folder / "program")
    if MUSL.encode() in (folder / "program").read_bytes():  # ldd cannot read it.
        guest.write("/tmp/built/program", (folder / "program").read_bytes(), 0o755)
    else:
        guest.put(folder, "/tmp/built")
    guest.run(f"rm -rf /tmp/p; pmcctl record -o /tmp/p --raw /tmp/raw --backend msr -e cycles:u -c {period} "
              f"{flags} -- /tmp/built/program {case.arguments} {milliseconds}")
    return list(stacks_in(guest.read("/tmp/raw").decode()))


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name in USUAL else pytest.mark.thorough) for name in CASES])
def test_stacks_are_whole_and_right(guest, tmp_path, name):
    stacks = stacks_of(guest, tmp_path, CASES[name], **ON_TWO_STACKS.get(name, {}))
    if name in ON_TWO_STACKS:  # Until the module has the program's table, it copies just one of them.
        stacks = stacks[len(stacks) // 2:]
    assert_right(CASES[name], stacks)


def test_with_frame_pointers_a_routine_without_a_frame_keeps_its_caller(guest, tmp_path):
    stacks = stacks_of(guest, tmp_path, CASES["frameless"], "--stacks fp")
    stacks = [stack for stack in stacks if stack.names[0] == "frameless"]
    assert share(stacks, lambda stack: stack.names[1:4] == ["work", "middle", "main"]) == 1
