# SPDX-License-Identifier: GPL-2.0-or-later
"""Filters by stack and by time, their negations, and processes that share a name."""

import json
import sqlite3
from subprocess import PIPE

import pytest
from made_up import SECOND, START, Samples, calls_store, make_store
from naming import need, record
from product import assert_one_line, pmcctl, report, samples_by

BUSY = """import os, sys, time
def spin():
    end = time.process_time() + 0.3
    while time.process_time() < end: pass
print(flush=True)
sys.stdin.read()
if os.fork() == 0: spin()
else: spin(); os.wait()
"""


@pytest.mark.parametrize("flags, expected", [
    ("--under parse", {"memcpy": 30, "parse": 10}),
    ("--under walk", {"memcpy": 20, "walk": 17}),
    ("--under parse --under even", {"memcpy": 30, "parse": 10, "odd": 15}),
    ("--under main --not under=walk --not module=libc.so", {"parse": 10, "odd": 15}),
    ("--under w* --function memcpy", {"memcpy": 20}),
    ("--not process=app", {"poll": 8}),
    ("--not thread=app --not mode=kernel", {"poll": 8}),
    ("--not tid=7,9", {"poll": 8}),
    ("--not cpu=0-3", {}),
])
def test_filters(store, flags, expected):
    calls_store(store)
    assert {name: count for name,
            count in samples_by(store, "function", *flags.split()).items() if count} == expected
    folded = pmcctl("export", "--dir", store, "--format", "folded", "-e", "cycles", "--hits", *flags.split(),
                    status=None).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == sum(expected.values())


@pytest.mark.parametrize("key", """module function address build process pid thread tid cgroup container cpu
                                   mode context interrupts preemption time run host""".split())
def test_a_filter_and_its_negation_make_the_whole(store, key):
    make_store(store, [Samples("main parse", 30), Samples("libc.so:read", 5, process="other")],
               [Samples("main", 7)])
    by = ["--by", key, *(["--step", "1s"] if key == "time" else [])]
    rows = report(store, *by)["events"][0]["rows"]
    label = rows[0][key]
    expected = sum(row["samples"] for row in rows if row[key] == label)

    def samples(*flags):
        return sum(event["samples"] for event in report(store, *by, *flags)["events"])

    assert (samples(f"--{key}", label), samples("--not", f"{key}={label}")) == (expected, 42 - expected)


def test_time_that_is_left_out_is_in_no_rate(store):
    make_store(store, [Samples("f", 10)], [Samples("f", 500)], [Samples("f", 10)])
    start = START // SECOND
    (event,) = report(store, "--not", f"time=@{start + 1} to @{start + 2}")["events"]
    assert (event["samples"], event["per_second"]) == (20, 10_000)


@pytest.mark.parametrize("flags", ["--under prase", "--not under=prase", "--not function=prase"])
def test_a_name_that_matches_nothing(store, flags):
    warnings = report(calls_store(store), *flags.split())["warnings"]
    assert "no function 'prase' has samples here; did you mean parse?" in warnings


def test_under_says_when_it_cannot_see(store):
    make_store(store, [Samples("parse", 5, has_stack=False), Samples("read", 5, has_stack=False)])
    assert any("--stacks unwind" in line for line in report(store, "--under", "parse")["warnings"])


@pytest.mark.parametrize("typed, words", [("gc", "KEY=VALUE"), ("thred=gc", "did you mean thread"),
                                          ("mode=usr", "did you mean user")])
def test_a_bad_negation(store, typed, words):
    assert_one_line(pmcctl("report", "--dir", store, "--not", typed, status=2), words)


def assert_no_secret(store):
    with sqlite3.connect(f"file:{store}/store.db?mode=ro", uri=True) as database:
        assert "hunter2" not in "".join(database.iterdump())
    assert not [file for file in store.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


@pytest.mark.parametrize("when", ["before", "during"])
def test_interpreters_go_by_their_scripts(tmp_path, store, start_daemon, spawn, when):
    def sample():
        start_daemon(store, "-e", "cpu-clock", "--start")

    if when == "during":
        sample()
    scripts = {"first.py": ["first.py"], "second": ["-B", "-m", "second"]}
    processes = {}
    for name, words in scripts.items():
        (tmp_path / name).with_suffix(".py").write_text(BUSY)
        processes[name] = spawn(need("python3"), *words, "--password", "hunter2", cwd=tmp_path, stdin=PIPE,
                                stdout=PIPE)
        processes[name].stdout.readline()
    if when == "before":
        sample()
    for process in processes.values():
        process.communicate()
    pmcctl("shutdown", "--dir", store)
    for name, process in processes.items():
        by_pid = samples_by(store, "pid", "--process", name)
        assert process.pid in by_pid and len(by_pid) == 2 and min(by_pid.values()) > 100
    assert set(samples_by(store, "process", "--process", "python3")) >= {"python3 [first.py]",
                                                                         "python3 [second]"}
    assert_no_secret(store)


def test_a_recorded_command_keeps_its_arguments_to_itself(tmp_path):
    store, _ = record(tmp_path, "for n in $(seq 3000); do : hunter2; done")
    assert json.dumps(report(store)["runs"][0]["scope"]).startswith('"sh ... (pid')
    assert_no_secret(store)
