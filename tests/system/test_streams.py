# SPDX-License-Identifier: GPL-2.0-or-later
"""The raw stream and counter traces, on the perf source."""

import csv
import io
import json
import shutil
import subprocess

import bounds
import pytest
from made_up_stream import START, stream_of
from product import PMCCTL, ROOT, WORKLOADS, assert_one_line, pmcctl, report, samples_by

SHARES = WORKLOADS / "shares"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A folder with one run both as a store and as a stream."""
    folder = tmp_path_factory.mktemp("live")
    pmcctl("record", "-e", "cpu-clock,page-faults", "-o", folder / "store", "--raw", folder / "raw",
           "--window", "100ms", "--", SHARES, 200, 2)
    return folder


def test_replay_gives_the_same_report(live, store):
    pmcctl("replay", live / "raw", "-o", store)
    for by in ("module", "process,thread,cpu,mode,function,address"):
        assert report(store, "--by", by) == report(live / "store", "--by", by)


def test_the_stream_names_every_sample(live):
    samples = {}
    for line in map(json.loads, (live / "raw").read_text().splitlines()):
        if line["type"] == "window":
            window = line
            assert all(frame["offset"] < 2**48 for frame in window["frames"])
        elif line["type"] == "sample" and line["event"] == 0:
            name = window["functions"][window["frames"][line["frame"]]["function"]]["name"]
            samples[name] = samples.get(name, 0) + 1
    assert samples == samples_by(live / "store", "function")


def test_a_cut_file_yields_what_is_whole(live, store, tmp_path):
    lines = (live / "raw").read_text().splitlines(keepends=True)
    at = [n for n, line in enumerate(lines) if line.startswith('{"type":"sample"')][100]
    (tmp_path / "cut").write_text("".join(lines[:at]) + lines[at][:30])
    assert f"line {at + 1}: it is cut short" in pmcctl("replay", tmp_path / "cut", "-o", store).stderr
    assert sum(event["samples"] for event in report(store)["events"]) == 100


def without_runs(found):
    return {key: value for key, value in found.items() if key != "runs"}


def test_a_stream_never_counts_twice(live, store, tmp_path):
    whole = (live / "raw").read_bytes()
    for size in (len(whole) // 3, len(whole) * 2 // 3, len(whole) // 2, len(whole), len(whole)):
        (tmp_path / "copy").write_bytes(whole[:size])
        said = pmcctl("replay", tmp_path / "copy", "-o", store, status=None).stderr
    assert said.startswith("pmcctl: 0 samples replayed, and ")
    for by in ("module", "process,thread,cpu,mode,function,address"):
        assert report(store, "--by", by) == report(live / "store", "--by", by)


def test_a_stream_adds_nothing_to_the_store_that_was_recorded_with_it(live, store):
    shutil.copytree(live / "store", store, ignore=shutil.ignore_patterns("markers*"))
    pmcctl("replay", live / "raw", "-o", store)
    assert report(store) == report(live / "store")


@pytest.mark.parametrize("other", [{"host": "other"}, {"boot_id": "1"}])
def test_streams_in_one_store_are_as_in_two(store, tmp_path, other):
    first, second = stream_of(windows=3), stream_of(windows=3, start=START + 5, **other)
    for name, text in (("a", first), ("b", second)):
        pmcctl("replay", "-", "-o", tmp_path / name, input=text)
    pmcctl("replay", "-", "-o", store, input=first + second)
    joint = report(store)
    # Each has 30 samples of a millisecond, and together they span 35 seconds.
    assert joint["events"][0]["per_second"] == pytest.approx(60e6 / 35)
    assert joint["gaps"] == []
    assert without_runs(joint) == without_runs(report(tmp_path / "a", "--dir", tmp_path / "b"))


def test_a_run_that_follows_a_cut_one_is_read(store):
    cut = "".join(stream_of(windows=2).splitlines(keepends=True)[:-4])
    pmcctl("replay", "-", "-o", store, input=cut + stream_of(start=START + 100))
    assert report(store)["events"][0]["samples"] == 17 + 10


@pytest.mark.parametrize("line, text", [(15, "{oops\n"), (15, ""), (36, "junk\n")])
def test_damage_within_a_file_is_refused(store, tmp_path, line, text):
    lines = stream_of(windows=3).splitlines(keepends=True)
    lines[line - 1:line] = [text]
    (tmp_path / "damaged").write_text("".join(lines))
    assert_one_line(pmcctl("replay", tmp_path / "damaged", "-o", store, status=1), "is damaged at line")
    assert not store.exists()

    assert_one_line(pmcctl("replay", "-", "-o", store, input="".join(lines), status=1), "samples are stored")
    pmcctl("replay", "-", "-o", store, input=stream_of(windows=3))
    assert report(store)["events"][0]["samples"] == 30


def test_what_was_counted_but_not_sampled_is_replayed(store):
    unsampled = [{"event": 0, "task": 0, "frame": 0, "total": 1234}]
    pmcctl("replay", "-", "-o", store, input=stream_of(window={"unsampled": unsampled}))
    event = report(store)["events"][0]
    assert (event["samples"], event["total"]) == (10, 10**7 + 1234)


def test_a_stream_saved_on_windows_reads_the_same(live, store, tmp_path):
    saved = b"\xef\xbb\xbf" + (live / "raw").read_bytes().replace(b"\n", b"\r\n\r\n")
    (tmp_path / "saved").write_bytes(saved)
    assert "line" not in pmcctl("replay", tmp_path / "saved", "-o", store).stderr
    assert report(store) == report(live / "store")


@pytest.mark.threads
def test_through_a_pipe(store):
    stream = pmcctl("record", "-e", "cpu-clock", "--raw", "-", "--", SHARES, 100).stdout
    pmcctl("replay", "-", "-o", store, input=stream)
    assert samples_by(store, "function")["sixty"] > 0


def test_version_1_still_reads(store):
    pmcctl("replay", ROOT / "tests/fixtures/raw-v1.jsonl", "-o", store)
    event = report(store, "--by", "function")["events"][0]
    assert [(row["function"], row["total"], row["per_second"]) for row in event["rows"]] == [
        ("solve", 3000, 1500), ("main", 500, 250)]


@pytest.mark.parametrize("text, part", [
    ("", "raw stream"),
    ("PERFILE2\0\0\0", "raw stream"),
    ('{"type":"run","format":"pmcsample-raw","version":99}\n', "version 99"),
])
def test_other_files_are_refused(store, tmp_path, text, part):
    (tmp_path / "file").write_text(text)
    assert_one_line(pmcctl("replay", tmp_path / "file", "-o", store, status=1), part)
    assert not store.exists()


def test_trace_rows_add_up():
    result = pmcctl("trace", "-e", "cpu-clock,page-faults", "-c", "1M", "--", SHARES, 200, 2)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    threads = {row["tid"] for row in rows}
    assert len(threads) == 2 and "sixty" in {row["function"] for row in rows}
    for thread in threads:
        own = [row for row in rows if row["tid"] == thread]
        assert sum(int(row["cpu-clock_delta"]) for row in own) == int(own[-1]["cpu-clock"])
    used = int(next(line for line in result.stderr.splitlines() if line.isdigit()))
    assert len(rows) * 1e6 == bounds.cpu_time(used, 1000, tasks=2)


def test_trace_ends_when_its_reader_does(spawn):
    tracer = spawn(PMCCTL, "trace", "-e", "cpu-clock", "--format", "json", "--", SHARES, 10**9,
                   stdout=subprocess.PIPE)
    assert json.loads(tracer.stdout.readline())["cpu-clock_delta"] > 0
    tracer.stdout.close()
    assert tracer.wait(timeout=120) == 1
