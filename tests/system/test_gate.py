# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl diff --fail-above, on real recordings of a command whose CPU time is known."""

import csv
import io
import json
import sys

import pytest
from product import ROOT, pmcctl

FIXTURE = ROOT / "tests/fixtures/store-1"
# It stops at a CPU time, so a busy machine does not change its total.
SPIN = "import sys, time\nwhile time.process_time() < float(sys.argv[1]): sum(range(20000))"
NO_VERDICT = 3


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Runs 1, 2 and 3 take 0.3 s, and 4 and 5 take 0.6 s."""
    store = tmp_path_factory.mktemp("gate") / "store"
    for seconds in (0.3, 0.3, 0.3, 0.6, 0.6):
        flags = ["-o", store, "-e", "cpu-clock", "--stacks", "none"]
        pmcctl("record", *flags, "--", sys.executable, "-S", "-c", SPIN, seconds)
    return store


@pytest.mark.parametrize("base, new, status",
                         [("1", "4", 1), ("4", "1", 0), ("1-3", "4-5", 1), ("4-5", "1-3", 0)])
def test_a_command_is_judged_by_its_total_for_each_run(runs, base, new, status):
    flags = ["diff", "--dir", runs, "--base-run", base, "--run", new, "--fail-above", "25"]
    result = json.loads(pmcctl(*flags, "--format", "json", status=status).stdout)
    (event,) = result["events"]
    assert result["per"] == "run"
    assert event["change"] == pytest.approx(event["per_run"] / event["base_per_run"] - 1)
    assert (event["change"] > 0.25) == (status == 1)
    assert event["per_run"] == pytest.approx(event["total"] / len(result["runs"]), rel=0.01)
    assert "per run: from" in pmcctl(*flags, status=status).stdout
    rows = csv.DictReader(io.StringIO(pmcctl(*flags, "--format", "csv", status=status).stdout))
    assert sum(float(row["per_run"]) for row in rows) == pytest.approx(event["per_run"])


def test_a_daemons_ranges_and_per_second_keep_rates(runs):
    for flags in ([FIXTURE, "--since", "mark:deploy"], [runs, "--base-run", "1", "--per", "second"]):
        result = json.loads(pmcctl("diff", "--format", "json", "--dir", *flags).stdout)
        event = result["events"][0]
        assert result["per"] == "second"
        assert event["change"] == pytest.approx(event["per_second"] / event["base_per_second"] - 1)


@pytest.mark.parametrize("flags, part", [
    (["--base-dir", "/nonexistent"], "no store"),
    (["--base-run", "9"], "no run '9'"),
    (["--base-until", "2020-01-01", "--since", "mark:deploy"], "the base: no samples"),
    (["--since", "mark:depoly"], "did you mean deploy"),
    (["--since", "mark:deploy", "--event", "cycels"], "did you mean cycles"),
    (["--since", "mark:deploy", "--module", "libc"], "did you mean libc.so.6"),
    (["--since", "mark:deploy", "--function", "parse", "--function", "memcyp"], "did you mean memcpy"),
    (["--since", "mark:deploy", "--pid", "31337"], "no sample matches"),
])
def test_what_the_gate_cannot_tell_has_a_status_of_its_own(flags, part):
    result = pmcctl("diff", "--dir", FIXTURE, *flags, "--fail-above", "25", status=NO_VERDICT)
    assert "no verdict" in result.stderr and part in result.stderr


def test_a_side_without_samples_gives_no_verdict(runs, store):
    pmcctl("record", "-o", store, "-e", "page-faults", "--period", "1M", "--", "true")
    for base, new in (store, runs), (runs, store), (store, store):
        pmcctl("diff", "--base-dir", base, "--dir", new, "--fail-above", "25", status=NO_VERDICT)
