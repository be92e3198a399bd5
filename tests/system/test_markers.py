# SPDX-License-Identifier: GPL-2.0-or-later
"""The marker header and pmcctl mark."""

import os
import shutil

import pytest
from product import NOBODY, ROOT, WORKLOADS, assert_one_line, pmcctl, report, run


def markers_of(store):
    return [(marker["name"], marker["value"]) for marker in report(store)["markers"]]


@pytest.mark.parametrize("compiler, language, standard", [("gcc", "c", "c99"), ("g++", "c++", "c++11")])
def test_the_header_stands_alone(tmp_path, compiler, language, standard):
    source = '#include <pmcsample/marker.h>\nint main(void) { pmcsample_mark("a"); return errno; }\n'
    run(compiler, f"-std={standard}", "-O2", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow",
        "-Werror", "-I", ROOT / "include", "-x", language, "-", "-o", tmp_path / "program", input=source)
    run(tmp_path / "program", env={"PMCSAMPLE_DIR": str(tmp_path)})


def test_record_stores_its_commands_markers(store):
    pmcctl("record", "-o", store, "-e", "cpu-clock", "--", WORKLOADS / "marks")
    markers = markers_of(store)
    assert markers[:3] == [("plain", None), ("number", -2**63), ("text", 'two\nlines "\x1b[2J')]
    assert sorted(markers[3:]) == [("child", None)] + [("thread", number) for number in range(4)]
    text = pmcctl("report", "--dir", store).stdout
    assert "plain" in text and "\x1b" not in text


def test_mark_keeps_numbers_and_text_apart(start_daemon, tmp_path):
    store = tmp_path / ("long" * 40)
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    for words in (["a"], ["b", "-5"], ["c", "007"], ["d", ""], ["e", str(2**63)]):
        daemon.ask("mark", *words)
    daemon.ask("stop")
    assert markers_of(store) == [("a", None), ("b", -5), ("c", "007"), ("d", ""), ("e", str(2**63))]


def test_a_flood_from_one_user_is_bounded(start_daemon, open_folder):
    store = open_folder / "store"
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    shutil.copy(WORKLOADS / "marks", open_folder)
    script = f"export PMCSAMPLE_DIR={store}; while ./marks; ./pmcctl mark flood; do :; done"
    assert "sends too many" in run("sh", "-c", script, user=NOBODY, cwd=open_folder).stderr
    daemon.ask("mark", "root")
    daemon.ask("stop")
    result = report(store)
    assert result["markers_dropped"] >= 1
    assert result["windows"] <= 3 + result["sampled_seconds"] / 10


def test_mark_says_what_is_wrong(tmp_path):
    environment = os.environ | {"PMCSAMPLE_DIR": str(tmp_path)}
    assert_one_line(pmcctl("mark", "a", status=1, env=environment), f"no pmcd is running for {tmp_path}")
    assert_one_line(pmcctl("mark", "a" * 65, status=2, env=environment), "65 bytes")
    assert_one_line(pmcctl("mark", "a", "v" * 257, status=2, env=environment), "257 bytes")
