# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl report and diff, on the fixture store that tests/unit/store/fixture_test.cpp describes."""

import csv
import io
import json
import os
import shutil

import pytest
from made_up import Code, Samples, make_store
from product import ROOT, WORKLOADS, assert_one_line, pmcctl, report, run, samples_by

FIXTURE = ROOT / "tests/fixtures/store-1"
BERLIN = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def ask(command, *flags, **options):
    return pmcctl(command, "--dir", FIXTURE, *flags, env=BERLIN, **options)


def test_json_has_the_promised_form():
    result = json.loads(ask("report", "--run", "last", "--until", "mark:deploy", "--format", "json").stdout)
    assert (result["schema"], result["from"], result["to"]) == (
        1, "2026-12-24T01:00:00+01:00", "2026-12-24T01:01:00+01:00")
    cycles = result["events"][0]
    assert {key: cycles[key] for key in ("name", "unit", "samples", "lost", "total", "active_seconds")} == {
        "name": "cycles", "unit": "count", "samples": 6000, "lost": 18, "total": 6001800,
        "active_seconds": 60}
    row = cycles["rows"][0]
    assert (row["module"], row["samples"], row["total"], row["per_second"]) == ("app", 4020, 4020000, 67000)
    assert 0.65 < row["share_low"] < row["share"] == pytest.approx(4020000 / 6001800)
    assert row["share"] < row["share_high"] < 0.69
    (metric,) = result["metrics"]
    assert metric.pop("low") < metric["value"] < metric.pop("high")
    assert metric == {"module": "app", "name": "cpi", "value": pytest.approx(67000 / 30000)}
    assert [marker["value"] for marker in result["markers"]] == [-5, "v2"]


def test_a_local_time_selects_and_a_step_makes_a_timeline():
    flags = ["--since", "2026-12-24 01:00:30", "--until", "01:01:30", "--step", "1m", "--format", "json"]
    rows = json.loads(ask("report", *flags).stdout)["events"][0]["rows"]
    assert [(row["time"], row["samples"], row["active_seconds"]) for row in rows] == [
        ("2026-12-24T01:00:00+01:00", 3000, 30), ("2026-12-24T01:01:00+01:00", 4800, 30)]


def test_zoom_may_repeat_and_limit_cuts():
    rows = report(FIXTURE, "--zoom", "libc.so.6", "--zoom", "[kernel]")["events"][0]["rows"]
    sampled = [(row["module"], row["function"]) for row in rows if row["samples"]]
    assert sampled == [("libc.so.6", "memcpy"), ("[kernel]", "irq")]
    assert "and 2 more rows" in ask("report", "--limit", "1").stdout


def test_buckets():
    flags = ["--run", "3", "--function", "parse", "--event", "cpu-cycles"]
    assert samples_by(FIXTURE, "address", *flags) == {"parse(char*)+0x10": 9000, "parse(char*)+0x40": 1800}
    assert samples_by(FIXTURE, "address", *flags, "--bucket", "256") == {"parse(char*)+0x0": 10800}


def test_an_odd_name_has_the_same_total_in_every_format():
    flags = ["--by", "function", "--process", "cron", "--event", "cycles"]
    (row,) = report(FIXTURE, *flags)["events"][0]["rows"]
    assert (row["function"], row["samples"]) == ('=odd "name",\n\x1b[2J\\xff', 160)
    (line,) = csv.DictReader(io.StringIO(ask("report", *flags, "--format", "csv").stdout))
    assert line["function"].startswith("'=odd") and line["samples"] == "160"
    text = ask("report", *flags).stdout
    assert " 160 " in text and "\x1b" not in text


def test_diff_shows_doubled_work_as_doubled():
    flags = ["--since", "mark:deploy", "--base-since", "2026-12-24", "--format", "json"]
    rows = json.loads(ask("diff", *flags).stdout)["events"][0]["rows"]
    assert {key: rows[0][key] for key in ("function", "base_per_second", "per_second", "significant")} == {
        "function": "parse(char*)", "base_per_second": 60000, "per_second": 120000, "significant": True}
    assert not any(row["significant"] for row in rows[1:])


@pytest.mark.parametrize("flags, status", [
    (["--since", "mark:deploy", "--fail-above", "50"], 1),
    (["--since", "mark:deploy", "--fail-above", "150%"], 0),
    (["--until", "mark:deploy", "--base-since", "mark:deploy", "--fail-above", "0"], 0),
    (["--run", "2", "--base-run", "1", "--fail-above", "0"], 0),
])
def test_diff_as_a_gate(flags, status):
    result = ask("diff", *flags, status=status)
    assert "parse" in result.stdout
    assert ("parse(char*) (+100.0%)" in result.stderr) == (status == 1)


@pytest.mark.parametrize("words, status, part", [
    (["report", "--zoom", "libc"], 1, "did you mean libc.so.6"),
    (["report", "--event", "dcache-miss"], 1, "this CPU lacks it"),
    (["report", "--since", "mark:depoly"], 1, "did you mean deploy"),
    (["report", "--run", "4"], 1, "up to 3"),
    (["report", "--dir", "/nonexistent"], 1, "no store"),
    (["report", "--since", "03/04/2026"], 2, "ambiguous"),
    (["report", "--since", ""], 2, "empty"),
    (["report", "--by", "modul"], 2, "did you mean module"),
    (["report", "--bucket", "0"], 2, "--bucket"),
    (["diff"], 2, "--base-dir"),
    (["diff", "--base-until", "2020-01-01", "--since", "mark:deploy"], 1, "the history runs from"),
    (["diff", "--since", "mark:deploy", "--fail-above", "lots"], 2, "percentage"),
])
def test_bad_input_gets_one_line(words, status, part):
    assert_one_line(ask(*words, status=status), part)


def test_a_folder_recorded_twice_keeps_both_runs_and_diff_follows_a_renamed_file(store, tmp_path):
    for name in ("first", "second"):
        shutil.copy(WORKLOADS / "shares", tmp_path / name)
        pmcctl("record", "-o", store, "--stacks", "none", "--", tmp_path / name, "100")
    assert {"first", "second"} <= samples_by(store, "module").keys()
    assert "first" not in samples_by(store, "module", "--run", "last")
    result = json.loads(pmcctl("diff", "--dir", store, "--base-run", "1", "--format", "json").stdout)
    (row,) = [row for row in result["events"][0]["rows"] if row["function"] == "sixty"]
    assert row["module"] == "second" and row["base_samples"] > 0 and row["samples"] > 0


def test_debug_files_that_come_later_name_old_history(store, tmp_path):
    program = tmp_path / "stripped"
    run("strip", "-o", program, WORKLOADS / "shares")
    pmcctl("record", "-o", store, "--stacks", "none", "--", program, "100")
    before = samples_by(store, "function", "--module", "stripped")
    assert "sixty" not in before

    build_id = run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]
    folder = tmp_path / "debug/.build-id" / build_id[:2]
    folder.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", WORKLOADS / "shares", folder / f"{build_id[2:]}.debug")
    program.unlink()
    after = samples_by(store, "function", "--module", "stripped", "--debug-dir", tmp_path / "debug")
    assert after["sixty"] == max(before.values())


def test_the_head_says_what_has_no_name_and_why(store):
    lost = [Code("[unknown]", "[unknown]", kind="unknown", identity="unknown")]
    make_store(store, [Samples("main", 60), Samples("main", 25, process="[unknown]"), Samples(lost, 10),
                       Samples(lost, 5, process="[unknown]")])
    nameless = report(store)["events"][0]["nameless"]
    assert nameless["share"] == pytest.approx(0.4)
    assert {part["lacks"]: part["samples"] for part in nameless["parts"]} == {"process": 30, "module": 15}
    head = " ".join(pmcctl("report", "--dir", store).stdout.split("Hits")[0].split())
    assert "40.0% has no name: 30.0% in an [unknown] process: it ended" in head
    assert "15.0% in an [unknown] module" in head
    # The fixture has 720 of these 15,600 samples in stripped code.
    text = " ".join(ask("report", "--run", "last", "--event", "cycles").stdout.split())
    assert "4.6% has no name: 4.6% in unnamed code of app: install its debug files" in text


@pytest.mark.parametrize("flags, date", [(["--since", "2026-12-25"], "2026-12-25"),
                                         (["--until", "2026-01-02"], "2026-01-02")])
def test_an_empty_range_is_dated_by_what_was_asked_for(flags, date):
    result = json.loads(ask("report", *flags, "--format", "json").stdout)
    assert (result["windows"], result["from"], result["to"]) == (0, *[f"{date}T00:00:00+01:00"] * 2)
    assert "1970" not in ask("report", *flags).stdout
