# SPDX-License-Identifier: GPL-2.0-or-later
"""Call stacks on the perf source."""

import os
import shutil

import pytest
from call_stacks import DEBIAN_PROGRAMS, assert_nearly_all, assert_whole_in_main, is_descent, share, stacks_in
from product import NOBODY, WORKLOADS, pmcctl, run

RECURSION = WORKLOADS / "recursion"


def record(*words):
    return list(stacks_in(pmcctl("record", "-e", "cpu-clock", "-F", 3000, "--raw", "-", *words).stdout))


def in_bottom(stacks):
    """The samples from the first that is in bottom() or below it to the last."""
    inside = [index for index, stack in enumerate(stacks) if "bottom" in stack.names]
    return stacks[inside[0]:inside[-1] + 1]


@pytest.mark.parametrize("name, scale", [("sqlite3", 500), ("xz", 200), ("python3", 400), ("cc1plus", 300)])
def test_debians_programs_have_whole_stacks(root, name, scale):
    cc1plus = run("/usr/bin/g++", "-print-prog-name=cc1plus").stdout.strip()
    script = DEBIAN_PROGRAMS[name].format(scale=scale, cc1plus=cc1plus, python="/usr/bin/python3")
    stacks = [stack for stack in record("--", "env", "PATH=/usr/bin", "sh", "-c",
                                        script) if stack.process == name]
    assert_whole_in_main(stacks, cc1plus if name == "cc1plus" else f"/usr/bin/{name}")


@pytest.mark.parametrize("way, outer", [
    ("plain", ["main", "_start"]),
    ("thread", ["in_thread"]),
    ("signal", ["in_handler", "raise", "main", "_start"]),
    ("clock", ["main", "_start"]),
    ("kernel", ["main", "_start"]),
])
def test_a_recursion_100_deep(root, way, outer):
    stacks = in_bottom(record("--", RECURSION, 100, 600, way))
    assert_nearly_all(stacks,
                      lambda s: not s.truncated and "bottom" in s.names and is_descent(s, 100, *outer))
    if way == "clock":
        assert any(stack.modules[0] == "[vdso]" for stack in stacks)
    if way == "kernel":
        assert any(stack.modules[:2] == ["[kernel]"] * 2 and "getppid" in stack.names for stack in stacks)


@pytest.mark.parametrize("flags, depth, frames", [
    (["--stack-depth", 20], 100, [20]),
    (["--stack-bytes", "4KiB"], 100, range(10, 17)),
    (["--stack-bytes", "32KiB"], 200, range(100, 129)),
])
def test_a_stack_beyond_a_limit_is_marked_as_cut(root, flags, depth, frames):
    stacks = [s for s in record(*flags, "--", RECURSION, depth, 200) if s.names[0] == "bottom"]
    assert share(stacks, lambda stack: stack.truncated and len(stack.names) in frames) == 1
    assert {name for stack in stacks for name in stack.names} == {"bottom", "descend"}


def test_a_compilers_depth_is_whole_by_default(root):
    flags = [] if os.cpu_count() <= 8 else ["--stack-bytes", "64KiB"]  # Larger machines have smaller rings.
    stacks = in_bottom(record(*flags, "--", RECURSION, 200, 600))
    assert_nearly_all(stacks, lambda stack: not stack.truncated)


def test_frame_pointers(root):
    stacks = record("--stacks", "fp", "--", WORKLOADS / "recursion_fp", 50, 200)
    stacks = [stack for stack in stacks if stack.names[0] == "bottom"]
    assert share(stacks, lambda stack: is_descent(stack, 50, "main")) == 1


def test_code_without_frame_pointers_is_not_called_whole(root):
    stacks = [s for s in record("--stacks", "fp", "--", RECURSION, 50, 200) if s.names[0] == "bottom"]
    assert share(stacks, lambda stack: stack.truncated) == 1


def test_short_processes(root):
    stacks = record("--", "sh", "-c", f"for i in $(seq 60); do {RECURSION} 10 3; done")
    stacks = [stack for stack in stacks if stack.names[0] == "bottom"]
    assert share(stacks, lambda stack: not stack.truncated and is_descent(stack, 10, "main")) == 1


def test_an_ordinary_user_gets_stacks_from_a_small_ring(open_folder, root):
    shutil.copy(RECURSION, open_folder)
    result = run("sh", "-c", "ulimit -l 0; ./pmcctl record -e cpu-clock --raw - -- ./recursion 10 1500",
                 cwd=open_folder, user=NOBODY, status=None)
    if "no permission" in result.stderr:
        assert result.returncode == 1  # Debian's default: test_main_job.py allows it in the lab.
        return
    assert "KiB of each stack is copied" in result.stderr
    assert_nearly_all(in_bottom(list(stacks_in(result.stdout))), lambda stack: not stack.truncated)


def test_stack_contents_reach_no_file(store, tmp_path):
    secret = "a secret on the stack " * 20
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--raw", tmp_path / "raw", "--", RECURSION, 3, 100,
           env={"SECRET": secret})
    assert any("descend" in stack.names for stack in stacks_in((tmp_path / "raw").read_text()))
    for file in tmp_path.rglob("*"):
        assert file.is_dir() or b"secret on" not in file.read_bytes()
