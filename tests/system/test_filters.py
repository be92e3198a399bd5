# SPDX-License-Identifier: GPL-2.0-or-later
"""Every key of --by is a filter, by flag in each command and by URL."""

import gzip
import json
from collections import Counter

import pytest
from fleet import CLOCK, fetch
from made_up import Samples, make_store
from product import assert_one_line, pmcctl, samples_by
from test_zoom import addr2line, annotation, build, sample_everywhere


def two_threads(store, *counts):
    """A window for each pair of counts. The thread of `app` has the ID 7, and that of `cron` 8."""
    windows = [[Samples("main serve", a), Samples("main sweep", b, process="cron")] for a, b in counts]
    return make_store(store, *windows, markers={0: "deploy"})


def test_each_command_takes_the_filters(store):
    two_threads(store, (3, 5), (30, 50))
    assert samples_by(store, "process", "--tid", "8", "--cpu", "0-3", "--mode", "user") == {"cron": 55}
    text = pmcctl("report", "-d", store, "--cpu", 0, "--thread", "cr*").stdout
    assert "Filter   --thread cr* --cpu 0\n" in text
    folded = pmcctl("export", "-d", store, "--format", "folded", "--hits", "--thread", "app").stdout
    assert folded == "app;main;serve 33\n"
    diff = pmcctl("diff", "-d", store, "--since", "mark:deploy", "--tid", 8, "--format", "json").stdout
    row, caller = json.loads(diff)["events"][0]["rows"]
    assert (caller["function"], caller["change"], caller["inclusive_samples"]) == ("main", 0, 50)
    assert (row["function"], row["base_samples"], row["samples"]) == ("sweep", 5, 50)


@pytest.mark.parametrize("words, parts", [
    ("report --mode kernal", ["--mode", "did you mean kernel"]),
    ("report --cpu 3-1", ["--cpu", "0,2-5"]),
    ("report --tid 5000000000", ["--tid", "no process or thread ID"]),
    ("report --from 03:00", ["--from", "no address in code"]),
    ("report --level L2 --target f", ["of branches or of loads"]),
    ("export --format folded --level L2", ["unknown option --level"]),
    ("diff --base-since soon", ["--base-since 'soon'"]),
])
def test_bad_filters_say_why(store, words, parts):
    assert_one_line(pmcctl(*words.split(), "--dir", two_threads(store, (1, 1)), status=2), *parts)


def test_filters_on_source_agree_with_addr2line(tmp_path, store):
    program = build(tmp_path, "-g")
    sample_everywhere(store, program)
    lines, inlined = Counter(), Counter()
    for number, calls in enumerate(addr2line(program)):
        lines[calls[0][2]] += number + 1
        if len(calls) > 1:
            inlined[calls[0][0]] += number + 1
    assert len(lines) > 1 and inlined
    for line, samples in lines.items():
        assert samples_by(store, "module", "--line", f"nested.cpp:{line}") == {"nested": samples}
    for function, samples in inlined.items():
        assert samples_by(store, "module", "--inlined", function.split("(")[0]) == {"nested": samples}
    assert samples_by(store, "module", "--file", "nested.cpp") == {"nested": lines.total()}
    assert samples_by(store, "module", "--file", "ested.cpp") == {}
    assert annotation(store, "--address", "work::spin+0x0")["events"][0]["samples"] == 1


def test_a_url_takes_the_filters_and_keys(store, start_daemon):
    address = start_daemon(two_threads(store, (3, 5)), *CLOCK, "--listen", "0").status()["listen"]

    def profile(parameters):
        return fetch(address, "/debug/pprof/profile?run=1&" + parameters)

    of_cron = gzip.decompress(profile("tid=8&cpu=0&mode=user").body)
    assert b"sweep" in of_cron and b"serve" not in of_cron and b"cron" not in of_cron
    assert b"cron" in gzip.decompress(profile("by=thread").body)
    for parameters, words in [("line=a.c:1", b"source lines"), ("by=time", b"with since and until"),
                              ("cpu=0-8191&cpu=0", b"8192 values at most"),
                              ("debug-dir=x", b"unknown parameter"), ("event=a&event=b", b"holds one")]:
        response = profile(parameters)
        assert response.status == 400 and words in response.body
