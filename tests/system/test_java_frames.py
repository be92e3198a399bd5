# SPDX-License-Identifier: GPL-2.0-or-later
"""Java's frames on the perf source, where they are walked in the copy of the stack."""

import os
import re

import pytest
from conda import from_conda_forge
from language_runtimes import CONDA_JDKS, DEBIAN, cases, jdk_of
from languages import (PROGRAMS, assert_nearly_whole, assert_no_wrong_name, assert_split, compile_java,
                       line_of,
                       samples_in, while_running)
from product import NOBODY, pmcctl, report, run, samples_by, wait_until
from recorded import record

HEAVY, LIGHT, COMMON = (f"shop.Split.{name}()" for name in ("heavy", "light", "common"))
SPIN = "shop.Split.spin(int)"
MAIN = "shop.Split.main(String[])"
EXACT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
# The compilers work beside the program at first, and take its CPU now and then.
WARMING_UP = 0.04


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_java(tmp_path_factory.mktemp("classes"))


@pytest.fixture(params=cases(CONDA_JDKS))
def java(request, classes):
    return [jdk_of(request.param) / "java", "-cp", classes]


def assert_splits(samples):
    assert_split(samples, HEAVY, LIGHT, COMMON, WARMING_UP)


def whole_below(samples, name):
    samples = while_running(samples, name)
    assert_nearly_whole(samples)
    return [sample for sample in samples if name in sample.names and not sample.truncated]


@pytest.mark.parametrize("flags", [pytest.param([], marks=pytest.mark.threads), ["-Xint"],
                                   ["-XX:TieredStopAtLevel=1"], ["-XX:+PreserveFramePointer"]],
                         ids=lambda flags: "".join(flags) or "default")
def test_time_splits_below_a_common_caller(store, java, flags):
    samples = record(store, *java, *flags, "shop.Split", "plain", 1.5).samples
    assert_splits(samples)
    for sample in whole_below(samples, COMMON):
        lambda_run, *callers = sample.names[sample.names.index(COMMON) + 1:]
        assert re.fullmatch(r"shop\.Split\$\$Lambda(\$\d+)?\.run\(\)", lambda_run)
        assert callers == ["shop.Split.repeat(double, Runnable)", MAIN]
        assert any(frame.name == "start_thread" for frame in sample.frames[-2:])


@pytest.mark.parametrize("flags", [["-Xint"], EXACT], ids=["interpreted", "compiled"])
def test_frames_have_their_files_and_lines(store, java, flags):
    samples = [sample for sample in record(store, *java, *flags, "shop.Split", "threads", 1).samples
               if sample.names[:3] == [SPIN, HEAVY, COMMON]]
    assert {sample.interpreted[0].path for sample in samples} == {"shop/Split.java"}
    assert {sample.interpreted[2].line for sample in samples} == {line_of("Split.java", "calls heavy")}
    hot = line_of("Split.java", "the hot line")
    lines = [sample.interpreted[0].line for sample in samples]
    assert lines.count(hot) > len(lines) / 2 and hot - 2 <= min(lines) and max(lines) <= hot + 2
    assert any("DebugNonSafepoints" in note for note in report(store)["notes"]) == (flags != EXACT)


def test_an_inlined_method_is_a_frame(store, java):
    """The JVM tells that it has inlined them, and -Xbatch that it has before the program goes on."""
    samples, log, _ = record(store, *java, *EXACT, "-XX:+PrintInlining", "-XX:-TieredCompilation", "-Xbatch",
                             "-XX:CompileThreshold=100", "-XX:CompileCommand=inline,shop.Split::*",
                             "shop.Split", "plain", 2)
    assert re.search(r"shop\.Split::heavy .*inline", log) and re.search(r"shop\.Split::spin .*inline", log)
    assert_splits(samples[len(samples) // 3:])


def test_native_code_lies_below_the_method_that_called_it(store, java):
    samples = whole_below(record(store, *java, "shop.Split", "jni", 1).samples,
                          "shop.Split.squeeze(byte[], byte[])")
    native = [sample for sample in samples if sample.frames[0].module.startswith(("libz.", "libzip."))]
    assert len(native) > len(samples) / 2
    assert all(sample.names[0].startswith("java.util.zip.Deflater.") for sample in native)


def test_a_stub_keeps_its_callers_and_is_charged_to_them(store, java):
    copy = "shop.Split.copy(long[], long[])"
    samples = whole_below(record(store, *java, "shop.Split", "stubs", 1.5).samples, copy)
    assert sum(sample.frames[0].name.startswith("StubRoutines") for sample in samples) > len(samples) / 2
    assert samples_by(store, "function", "--under", copy)[copy] > len(samples) / 2


def test_prologues_epilogues_and_dispatch_lose_no_caller(store, java):
    dispatch = "shop.Split.dispatch(Split$Shape[])"
    samples = whole_below(record(store, *java, "shop.Split", "calls", 1.5).samples, MAIN)
    in_shape = [sample for sample in samples if ".area(" in " ".join(sample.names)]
    assert len(in_shape) > 50 and all(dispatch in sample.names for sample in in_shape)
    assert sum(sample.frames[0].name == "vtable chunks" and sample.names[0] == dispatch
               for sample in samples) > 20


def test_a_deoptimised_frame_keeps_its_method_and_line(store, java):
    samples, log, _ = record(store, *java, "-Xbatch", "-XX:+PrintCompilation",
                             "-XX:CompileCommand=dontinline,shop.Split::below", "shop.Split", "deoptimised",
                             1)
    assert re.search(r" 4 +shop\.Split::optimistic .*made not entrant", log)
    callers = {tuple(sample.interpreted[-2][::3]) for sample in whole_below(samples, COMMON)}
    assert callers == {("shop.Split.optimistic(double)", line_of("Split.java", "deoptimised here"))}


@pytest.mark.parametrize("flags", [[], ["-XX:-UsePerfData"]], ids=["default", "no-counters"])
def test_no_name_is_wrong_while_classes_and_the_code_cache_are_reused(store, java, flags):
    # A leaf that has been inlined is approximate, whether its code is reused or not.
    flags = [*flags, "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*Made*::accept"]
    samples, log, _ = record(store, *java, *flags, "-XX:ReservedCodeCacheSize=6m", "-Xmx32m", "shop.Churn", 4)
    right, unnamed = assert_no_wrong_name(samples, log,
                                          lambda number: f"shop.Churn$Made{number:06}.accept(int)")
    assert right > 300 and unnamed > 50


def test_a_jvm_that_runs_already_in_a_container(store, tmp_path, spawn, java, root):
    outer = spawn("unshare", "--mount", "--pid", "--fork", "--kill-child", *java, "shop.Split", "threads",
                  600)
    children = f"/proc/{outer.pid}/task/{outer.pid}/children"
    pid = wait_until(lambda: open(children).read().strip())
    wait_until(lambda: any(open(f"/proc/{pid}/task/{task}/comm").read() == "Thread-0\n"
                           for task in os.listdir(f"/proc/{pid}/task")))
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--raw", tmp_path / "raw", "-p", pid, "--duration",
           "4s")
    samples = samples_in((tmp_path / "raw").read_text())
    assert_splits(samples)
    assert_nearly_whole(samples)


def test_it_needs_no_bpf(open_folder, root):
    compile_java(open_folder / "classes")
    run("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=+perfmon",
        "--ambient-caps=+perfmon", open_folder / "pmcctl", "record", "-e", "cpu-clock", "-o",
        open_folder / "store",
        "--raw", open_folder / "raw", "--", jdk_of(DEBIAN) / "java", "-cp", open_folder / "classes",
        "shop.Split",
        "plain", 1.5)
    assert_splits(samples_in((open_folder / "raw").read_text()))


def test_annotate_shows_the_source(store, classes):
    record(store, jdk_of(DEBIAN) / "java", "-cp", classes, "shop.Split", "plain", 0.7)
    text = pmcctl("annotate", "--dir", store, "shop.Split.spin", "--source-dir", PROGRAMS).stdout
    assert re.search(rf"{line_of('Split.java', 'the hot line')}\b.*total = total \* 31", text)


@pytest.mark.thorough
def test_an_unknown_version_has_native_frames_and_a_note(store, classes):
    stderr = record(store, from_conda_forge("openjdk=22") / "bin/java", "-cp", classes, "shop.Split", "plain",
                    1).stderr
    assert "Java frames are missing for HotSpot 22" in stderr
    modules = samples_by(store, "module")
    assert "[java]" not in modules and modules["[jit]"] > 500
