# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the programs in names/, samples them, and says what their code was called."""

import os
import shutil
from pathlib import Path

import bounds
import pytest
from bounds import MS
from product import pmcctl, report, run, samples_by

SOURCES = Path(__file__).parent / "names"
# No test may ask a debuginfod server that it did not start.
os.environ.pop("DEBUGINFOD_URLS", None)


def need(program):
    """Debian's own build of a program."""
    return shutil.which(program, path="/usr/bin:/usr/sbin:/bin:/sbin") or pytest.skip(f"needs {program}")


def build(output, *flags, hot="a", source="spin.c"):
    run("gcc", "-O1", f"-DHOT={hot}", SOURCES / source, "-o", output, *flags)
    return output


def record(folder, script, *flags, frequency=4000, **options):
    """Samples a shell script that runs in `folder`. Returns the store and the script's output."""
    store = folder / f"store{len(list(folder.glob('store*')))}"
    words = ["record", "-e", "cpu-clock", "--stacks", "none", "-F", frequency, "-o", store, *flags]
    return store, pmcctl(*words, "--", "sh", "-ec", script, cwd=folder, errors="replace", **options).stdout


def functions(store, *flags):
    """Samples by function, in user mode."""
    found = {}
    for row in report(store, "--by", "mode,function", *flags)["events"][0]["rows"]:
        if row["mode"] == "user":
            found[row["function"]] = found.get(row["function"], 0) + row["samples"]
    return found


def assert_spent(store, milliseconds, *flags, unnamed=0, overrun=0):
    """Each function has the CPU time that it ran for, where 0 means no sample at all, and hardly a sample in
    their modules has another name or none. `unnamed` and `overrun` are allowances in milliseconds."""
    event = report(store, "--by", "mode,module,function", *flags)["events"][0]
    rows = [row for row in event["rows"] if row["mode"] == "user" and row["samples"] > 0]
    found = {(row["module"], row["function"]): row["samples"] for row in rows}
    period = 1e9 / event["frequency"]
    for name, expected in milliseconds.items():
        spent = period * sum(samples for (_, function), samples in found.items() if function == name)
        if expected == 0:
            assert spent == 0, (name, found)
        else:
            bound = bounds.cpu_time(expected * MS, event["frequency"])
            assert bound.low - unnamed * MS <= spent <= bound.high + overrun * MS, (name, found)

    # A program spends up to a hundredth of its time in starting, and in reading its clock.
    modules = {"[unknown]"} | {module for module, function in found if function in milliseconds}
    others = sum(samples for (module, function), samples in found.items()
                 if module in modules and function not in milliseconds)
    assert others <= bounds.most(event["samples"], 1 / 100) + unnamed * MS / period, found


def hottest(store, key="function", *flags):
    samples = samples_by(store, key, *flags)
    return max(samples, key=samples.get)


def unnamed_reason(store, module):
    return next(part for part in report(store)["events"][0]["unnamed"] if part["module"] == module)["reason"]


def address_of(program, symbol):
    return next(int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
                if line.endswith(" " + symbol))


def build_id_path(tree, program):
    """Where the debug file of a program belongs in a build-ID tree."""
    digits = run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]
    path = tree / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True)
    return path
