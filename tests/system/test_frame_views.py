# SPDX-License-Identifier: GPL-2.0-or-later
"""Queries of stacks that have interpreted frames. Expected figures are counted in the raw stream."""

import json
import re
from collections import Counter

import pytest
from language_runtimes import DEBIAN, python_of
from languages import PROGRAMS, line_of
from product import pmcctl, report, run, samples_by
from recorded import record

pytestmark = pytest.mark.usefixtures("root")
EVALUATOR = "_PyEval_EvalFrameDefault"
MIXED = """
import os, time, zlib
def squeeze(data):
    zlib.compress(data, 9)
def add():
    sum(number * number for number in range(100000))
data = os.urandom(200000)
end = time.process_time() + 1.2
while time.process_time() < end:
    squeeze(data)
    add()
"""


def is_interpreter(frame):
    return frame.module.startswith("python3")


def shown(sample, view):
    """The frames of a sample that has Python's, as docs/reports.md describes each view."""
    frames = sample.frames
    if view == "all":
        return frames
    if view != "mixed":
        return [frame for frame in frames if (frame.module == "[python]") == (view == "language")]
    inner = next(index for index, frame in enumerate(frames) if not is_interpreter(frame))
    kept = [frame for frame in frames if not is_interpreter(frame)]
    return kept if frames[inner].module == "[python]" else frames[:inner] + kept


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    store = tmp_path_factory.mktemp("views") / "store"
    return store, record(store, python_of(DEBIAN).program, "-c", MIXED).samples


@pytest.mark.parametrize("source", ["store", "store.raw"])
@pytest.mark.parametrize("view", ["mixed", "language", "native", "all"])
def test_each_view_has_its_frames_in_every_table(recorded, view, source):
    store, samples = recorded
    store = store.with_name(source)
    stacks = [shown(sample, view) if sample.names else sample.frames for sample in samples]
    flags = [] if view == "mixed" else ["--frames", view]
    assert samples_by(store, "module", *flags) == Counter(stack[0].module for stack in stacks)
    functions = samples_by(store, "function", *flags)
    own = Counter(stack[0].name for stack in stacks)
    for name in ("squeeze", "add", "add.<locals>.<genexpr>", EVALUATOR):
        assert functions.get(name, 0) == own[name]
        below = sum(any(frame.name == name for frame in stack) for stack in stacks)
        if below:
            assert sum(samples_by(store, "module", "--under", name, *flags).values()) == below


def test_the_usual_view_charges_the_interpreters_work_to_its_line(recorded):
    store, samples = recorded
    assert sum(is_interpreter(sample.frames[0]) and bool(sample.names) for sample in samples) > 100
    stacks = pmcctl("export", "--dir", store, "--format", "folded").stdout.splitlines()
    assert not [stack for stack in stacks if "<module>" in stack and EVALUATOR in stack]
    assert any(re.search(r";<module>[^;]*;squeeze;deflate", stack) for stack in stacks)
    lines = samples_by(store, "line", "--function", "add.<locals>.<genexpr>")
    assert list(lines) == ["<string>:6"]


def test_pprof_and_the_page_have_pythons_functions(recorded, tmp_path):
    store, _ = recorded
    pmcctl("export", "--dir", store, "--format", "pprof", "--by", "line", "-o", tmp_path / "profile.pb.gz")
    top = run("go", "tool", "pprof", "-top", "-lines", tmp_path / "profile.pb.gz").stdout
    assert re.search(r"add\.<locals>\.<genexpr> <string>:6", top)
    assert "squeeze" in pmcctl("export", "--dir", store, "--format", "html").stdout


def test_annotate_lists_the_function_with_its_source(store):
    record(store, python_of(DEBIAN).program, PROGRAMS / "split.py", "plain", 0.5)
    rows = pmcctl("annotate", "--dir", store, "spin").stdout.split("cpu-clock\n")[-1].splitlines()
    hot = line_of("split.py", "the hot line")
    source = (PROGRAMS / "split.py").read_text().splitlines()
    assert [row[8:] for row in rows] == [f"{number}  {source[number - 1]}"
                                         for number in range(hot - 3, hot + 2)]
    assert float(rows[3][:8]) > 50


@pytest.fixture
def edited(store, tmp_path):
    """Two runs of a script, between which lines were added above its functions."""
    script = tmp_path / "app.py"
    for head in ("", "\n\n\n"):
        script.write_text(head + (PROGRAMS / "split.py").read_text())
        record(store, python_of(DEBIAN).program, script, "plain", 0.5)
    return store


def test_a_function_that_an_edit_has_moved_stays_one_function(edited):
    assert [name for name in samples_by(edited, "function") if name.startswith("spin")] == ["spin"]
    rows = json.loads(pmcctl("diff", "--dir", edited, "--base-run", 1, "--run", 2, "--format", "json",
                             "--limit", 0).stdout)["events"][0]["rows"]
    assert [row["function"] for row in rows if row["function"].startswith("spin")] == ["spin"]


def test_annotate_refuses_source_that_has_been_edited_since(edited):
    old = " ".join(pmcctl("annotate", "--dir", edited, "--run", 1, "spin").stdout.split())
    assert "app.py does not match" in old and "total +=" not in old
    assert "total +=" in pmcctl("annotate", "--dir", edited, "--run", 2, "spin").stdout


def test_a_wrong_view_is_refused(recorded):
    assert "mixed" in pmcctl("report", "--dir", recorded[0], "--frames", "python", status=2).stderr
    assert report(recorded[0], "--frames", "all")["filter"] == "--frames all"
