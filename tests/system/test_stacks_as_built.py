# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks through code that has no frame information, or no frame, on the perf source."""

from pathlib import Path

import pytest
from as_built import CASES, GO_LEAF, Case, assert_right, go
from call_stacks import assert_nearly_all, share, stacks_in
from conda import from_conda_forge
from naming import need
from product import pmcctl, samples_by


def record(folder, *words):
    stream = pmcctl("record", "-e", "cpu-clock", "-F", 3000, "--raw", "-", "-o", "store", *words, cwd=folder)
    for pid in samples_by(folder / "store", "pid"):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return list(stacks_in(stream.stdout))


def stacks_of(case, folder, *flags, milliseconds=400):
    case.build(folder / "program")
    return record(folder, *flags, "--", "./program", *case.arguments.split(), milliseconds)


@pytest.mark.parametrize("name", CASES)
def test_stacks_are_whole_and_right(root, tmp_path, name):
    case = CASES[name]
    assert_right(case, stacks_of(case, tmp_path, milliseconds=2000 if name == "go-system-stack" else 400))


def test_with_frame_pointers_a_go_leaf_keeps_its_caller(root, tmp_path):
    assert_right(CASES["go"], stacks_of(CASES["go"], tmp_path, "--stacks", "fp"))


def test_with_frame_pointers_a_routine_without_a_frame_keeps_its_caller(root, tmp_path):
    stacks = stacks_of(CASES["frameless"], tmp_path, "--stacks", "fp")
    stacks = [stack for stack in stacks if stack.names[0] == "frameless"]
    assert share(stacks, lambda stack: stack.names[1:4] == ["work", "middle", "main"]) == 1


@pytest.mark.thorough
@pytest.mark.parametrize("version", ["1.8", "1.16", "1.26"])
def test_stripped_go_with_each_form_of_table(root, tmp_path, version):
    folder = from_conda_forge(f"go-nocgo={version}")
    case = Case(go("calls.go", "-ldflags=-s -w", compiler=folder / "bin/go", GOROOT=str(folder / "go"),
                   CGO_ENABLED="0"), *GO_LEAF)
    assert_right(case, stacks_of(case, tmp_path))


@pytest.mark.thorough
@pytest.mark.parametrize("option", ["perf", "perf_jit"])
def test_pythons_trampolines(root, tmp_path, option):
    python = from_conda_forge("python=3.13") / "bin/python3"
    script = "def inner():\n for i in range(20_000_000): pass\ndef outer(): inner()\nouter()"
    stacks = record(tmp_path, "--", "sh", "-c", f"{python} -X {option} -c '{script}' & echo $! >pid; wait")
    Path(f"/tmp/jit-{int((tmp_path / 'pid').read_text())}.dump").unlink(missing_ok=True)

    def functions(stack):
        return [name.split(":")[2] for name in stack.names if name.startswith("py::")]

    assert_nearly_all([stack for stack in stacks if "inner" in functions(stack)],
                      lambda each: functions(each) == ["inner", "outer", "<module>"] and not each.truncated)


def test_nodes_interpreter(root, tmp_path):
    """Its routines have no frame information, and drop their own arguments."""
    script = "let n = 0; const f = a => JSON.stringify([a]).length; for (let i = 0; i < 1e6; i++) n += f(i)"
    stacks = record(tmp_path, "--", need("node"), "--no-opt", "--no-sparkplug", "-e", script)
    assert_nearly_all(stacks, lambda stack: not stack.truncated, exceptions=1 / 50)
