# SPDX-License-Identifier: GPL-2.0-or-later
"""Python's frames on the perf source, which walks them in a BPF program."""

import json
import os
import re
import shutil
import statistics
import subprocess

import pytest
from conda import from_conda_forge
from language_runtimes import CONDA_PYTHONS, DEBIAN, cases, embedding, python_of
from languages import (PROGRAMS, assert_nearly_whole, assert_no_wrong_name, assert_split, line_of, samples_in,
                       while_running)
from product import NOBODY, WORKLOADS, pmcctl, report, run, samples_by, wait_until
from recorded import record

pytestmark = pytest.mark.usefixtures("root")
SPLIT = PROGRAMS / "split.py"
EVALUATOR = "_PyEval_EvalFrameDefault"


@pytest.fixture(params=cases(CONDA_PYTHONS))
def python(request):
    return python_of(request.param)


@pytest.fixture
def debian():
    return python_of(DEBIAN)


def assert_carts_split(samples, python):
    assert_split(samples, python.method("Cart.heavy"), python.method("Cart.light"), "common")


def in_order(sample, *wanted):
    """Whether the stack has frames of these names or modules, from the innermost outwards."""
    rest = iter(sample.frames)
    return all(any(frame.name == each or frame.module.startswith(each) for frame in rest) for each in wanted)


CALLERS = {
    "plain": ["plain.<locals>.<lambda>", "repeat", "plain", "<module>"],
    "threads": ["plain.<locals>.<lambda>", "repeat", "plain", "Thread.run", "Thread._bootstrap_inner",
                "Thread._bootstrap"],
    "generators": ["producer", "generators.<locals>.relay", "repeat", "generators", "<module>"],
    "coroutines": ["handler", "coroutines.<locals>.request", "Handle._run", "BaseEventLoop._run_once",
                   "BaseEventLoop.run_forever", "BaseEventLoop.run_until_complete",
                   "coroutines.<locals>.<lambda>",
                   "repeat", "coroutines", "<module>"],
    "forked": ["forked.<locals>.round_of_worker", "repeat", "forked", "<module>"],
}


@pytest.mark.parametrize("mode", [pytest.param(mode, marks=[pytest.mark.threads] if mode == "forked" else [])
                                  for mode in CALLERS])
def test_time_splits_below_a_common_caller(store, python, mode):
    samples = record(store, python.program, SPLIT, mode, 1.5).samples
    assert_carts_split(samples, python)
    callers = {tuple(sample.names[sample.names.index("common") + 1:])
               for sample in samples if "common" in sample.names and not sample.truncated}
    assert callers == {tuple(map(python.method, CALLERS[mode]))}


def test_frames_have_their_files_and_lines(store, python):
    samples = [sample for sample in record(store, python.program, SPLIT, "plain", 1).samples
               if sample.names[:2] == ["spin", python.method("Cart.heavy")]]
    assert {frame.path for sample in samples for frame in sample.interpreted} == {str(SPLIT)}
    assert {sample.interpreted[2].line for sample in samples} == {line_of("split.py", "calls heavy")}
    hot = line_of("split.py", "the hot line")
    lines = [sample.interpreted[0].line for sample in samples]
    assert lines.count(hot) > len(lines) / 2 and hot - 3 <= min(lines) and max(lines) <= hot + 1


@pytest.mark.parametrize("package", cases(each for each in CONDA_PYTHONS if each != "python=3.15"))
def test_python_as_a_shared_library(store, tmp_path, package):
    """conda-forge has no library of 3.15."""
    python = python_of(package)
    environment = {**os.environ, "PYTHONHOME": str(python.prefix)}
    assert_carts_split(record(store, embedding(python, tmp_path), SPLIT, "threads", 1.5,
                              env=environment).samples,
                       python)


def test_an_interpreter_under_another_name_is_found_by_its_symbols(store, tmp_path, debian):
    shutil.copy(debian.program.resolve(), tmp_path / "server")
    assert_carts_split(record(store, tmp_path / "server", SPLIT, "plain", 2.5).samples, debian)


def test_an_extension_that_lets_go_of_the_interpreter_keeps_its_callers(store, python):
    samples = [sample for sample in record(store, python.program, SPLIT, "extension", 1).samples
               if any(frame.name == "deflate" for frame in sample.frames)]
    assert len(samples) > 300
    assert all(in_order(sample, "deflate", "squeeze", EVALUATOR) for sample in samples
               if not sample.truncated)
    assert_nearly_whole(while_running(samples, "squeeze"))


def test_kernel_frames_lie_below_pythons(store, debian):
    samples = while_running(record(store, debian.program, SPLIT, "kernel", 0.7).samples, "fetch")
    assert sum(in_order(sample, "[kernel]", "libc.so", "fetch", "repeat")
               for sample in samples) > 0.9 * len(samples)


def test_native_frames_lie_between_pythons_where_c_calls_back(store, python):
    compare, sort = (python.method(f"callback.<locals>.{name}") for name in ("compare", "sort"))
    samples = while_running(record(store, python.program, SPLIT, "callback", 1).samples, compare)
    assert_nearly_whole(samples)
    assert all(in_order(sample, compare, "libffi", "qsort_r", "libffi", sort)
               for sample in samples if compare in sample.names and not sample.truncated)


def test_a_greenlets_frames_lie_below_its_start(store, debian):
    samples = record(store, debian.program, SPLIT, "greenlets", 1.5).samples
    assert_carts_split(samples, debian)
    assert all(in_order(sample, "greenlets.<locals>.inner", "_greenlet") for sample in samples
               if "common" in sample.names)


def test_a_worker_that_has_given_up_root(store, debian):
    assert_carts_split(record(store, debian.program, SPLIT, "dropped", 1.5).samples, debian)


def test_in_a_container_whose_files_the_host_lacks(store, tmp_path, python):
    (tmp_path / "app").mkdir()
    inside = (f"mount -t tmpfs none {tmp_path}/app && "
              f"cp {python.program.resolve()} {tmp_path}/app/python3 && "
              f"cp {SPLIT} {tmp_path}/app && PYTHONHOME={python.prefix} LD_LIBRARY_PATH={python.prefix}/lib "
              f"exec {tmp_path}/app/python3 {tmp_path}/app/split.py forked 1.5")
    assert_carts_split(record(store, "unshare", "--mount", "--pid", "--fork", "sh", "-c", inside).samples,
                       python)


def test_a_process_that_runs_already_has_frames_from_the_first_sample(store, tmp_path, spawn, python):
    process = spawn(python.program, SPLIT, "threads", 600)
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 4)
    pmcctl("record", "-e", "cpu-clock", "-o", store, "--raw", tmp_path / "raw", "-p", process.pid,
           "--duration", "4s")
    samples = samples_in((tmp_path / "raw").read_text())
    assert_carts_split(samples, python)
    assert_nearly_whole(samples)


@pytest.mark.threads
def test_the_service_names_a_python_that_starts_later(store, start_daemon, spawn, debian):
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    process = spawn(debian.program, SPLIT, "plain", 1.5)
    process.wait()
    daemon.ask("stop")
    functions = samples_by(store, "function", "--pid", process.pid)
    assert functions["spin"] > 0.8 * sum(functions.values())


def test_no_name_is_wrong_while_code_is_freed_and_reused(store, python):
    samples, log, _ = record(store, python.program, PROGRAMS / "churn.py", 3)
    addresses = [line.split()[1] for line in log.splitlines()]
    assert len(set(addresses)) < len(addresses) / 2
    right, unnamed = assert_no_wrong_name(samples, log, lambda number: f"made_{number:06}")
    assert right > 300
    assert unnamed > 100 or python.is_free_threaded  # That never frees a name.
    assert all(frame.path == frame.name + ".py" for sample in samples for frame in sample.interpreted
               if frame.name.startswith("made_"))


def test_a_module_keeps_its_name_after_its_code_is_freed(store, tmp_path, python):
    for number in range(200):
        (tmp_path / f"part{number}.py").write_text(
            "def kept():\n    pass\nfor _ in range(100000):\n    pass\n")
    code = ("import time\ntime.sleep(0.3)\nfor number in range(200): __import__(f'part{number}')\n"
            "time.sleep(0.5)")
    samples = record(store, python.program, "-B", "-c", code, cwd=tmp_path).samples
    paths = {sample.interpreted[0].path for sample in samples if sample.names[:1] == ["<module>"]}
    assert len({path for path in paths if re.search(r"/part\d+\.py$", path)}) > 150


def test_names_in_any_script_and_deep_recursion(store, tmp_path, python):
    names = ["größe", "размер", "𐐀𐐨"]
    calls = "".join(f"def {name}(depth):\n    {callee}(depth)\n"
                    for name, callee in zip(names, [*names[1:], "descend"]))
    script = tmp_path / "日本語.py"
    script.write_text(f"import time\n{calls}def descend(depth):\n    if depth: return descend(depth - 1)\n"
                      "    end = time.process_time() + 0.7\n    while time.process_time() < end: pass\n"
                      f"{names[0]}(700)\n")
    samples = [sample for sample in record(store, python.program, script).samples
               if "descend" in sample.names]
    expected = ["descend"] * 701 + names[::-1] + ["<module>"]
    assert sum(sample.names == expected for sample in samples) > 300
    assert samples[0].interpreted[0].path == str(script)


@pytest.mark.parametrize("names", ["readable", "unmapped"])
def test_a_chain_of_frames_that_loops_is_cut(store, debian, names):
    """Each unmapped name costs a fault in the interrupt, and a walk bears only four."""
    samples = record(store, debian.program, PROGRAMS / "looped.py", names).samples
    depths = [len(sample.interpreted) for sample in samples if len(sample.interpreted) > 2
              and sample.truncated]
    assert len(depths) > 300
    assert statistics.mode(depths) == (768 if names == "readable" else 4)


def assert_native_with_note(store, stderr, note):
    assert note in stderr
    assert any(note in each for each in report(store)["notes"])
    assert "[python]" not in samples_by(store, "module")
    assert samples_by(store, "function")[EVALUATOR] > 50


def test_an_unknown_version_has_native_frames_and_a_note(store, tmp_path, debian):
    version = int(run(debian.program, "-c", "import sys; print(sys.hexversion)").stdout)
    program = debian.program.resolve()
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", program).stdout)[1], 16)
    start, offset = (int(word, 16) for word in re.search(r"\.rodata +\w+ +(\w+) (\w+)",
                                                         run("readelf", "-SW", program).stdout).groups())
    image = bytearray(program.read_bytes())
    at = address - start + offset
    assert image[at:at + 4] == version.to_bytes(4, "little")
    image[at + 2] = 99
    (tmp_path / "python3").write_bytes(image)
    (tmp_path / "python3").chmod(0o755)
    samples, _, stderr = record(store, tmp_path / "python3", SPLIT, "plain", 0.7)
    assert_native_with_note(store, stderr, "Python frames are missing for Python 3.99")
    assert_nearly_whole(samples)


@pytest.mark.thorough
def test_a_python_that_is_too_old(store):
    stderr = record(store, from_conda_forge("python=3.8") / "bin/python3", SPLIT, "plain", 0.7).stderr
    assert_native_with_note(store, stderr, "Python frames are missing for a Python older than 3.9")


def test_without_the_right_to_load_bpf_it_says_what_unlocks_it(open_folder, debian):
    shutil.copy(SPLIT, open_folder)
    store = open_folder / "store"
    result = run("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=+perfmon",
                 "--ambient-caps=+perfmon", open_folder / "pmcctl", "record", "-e", "cpu-clock", "-o", store,
                 "--",
                 debian.program, open_folder / "split.py", "plain", 0.7, stdin=subprocess.DEVNULL)
    assert_native_with_note(store, result.stderr, "may not load BPF programs; run as root, or with CAP_BPF")


def test_tables_of_lines_are_read_as_python_reads_them(python):
    codes = [json.loads(line) for line in run(python.program, PROGRAMS / "lines.py").stdout.splitlines()]
    tables = "".join(f"{first_line} x{table}\n" for first_line, table, _, _ in codes)
    decoded = run(WORKLOADS / "python-lines", python.minor, input=tables).stdout.splitlines()
    assert len(decoded) == len(codes) > 400
    for line, (_, _, rows, size) in zip(decoded, codes):
        ours = [[int(number) for number in row.split(":")] for row in line.split()]
        assert [row for row in ours if row[0] < size] == rows
