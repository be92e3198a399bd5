# SPDX-License-Identifier: GPL-2.0-or-later
"""Python's and Java's frames under hardware events: walked in the module's NMI, and on the perf source."""

import re

import pytest
from guest_runtimes import install_java, install_python
from language_runtimes import CONDA_JDKS, CONDA_PYTHONS, DEBIAN
from languages import assert_nearly_whole, assert_no_wrong_name, line_of, samples_in


def runs(others, usual):
    """Debian's runtime runs on each source and kernel, and the others on the module."""
    everywhere = [(DEBIAN, source, kernel) for source in ("kmod", "perf") for kernel in ("6.1", "6.12")]
    return [pytest.param(*case, marks=[] if case[1:] in usual and case[0] == DEBIAN else pytest.mark.thorough)
            for case in [*everywhere, (DEBIAN, "perf", "5.10"),
                         *((other, "kmod", "6.12") for other in others)]]


def boot(lab, source, kernel):
    guest = lab.boot(kernel=kernel, exact=True, with_module=source == "kmod", watchdog=False)
    guest.stop_perfs_throttle()
    if source == "kmod":
        guest.run("insmod pmcsample.ko")
    return guest


def record_chase(guest, source, command, rounds):
    """Attaches as to a server, and gives it time to read the files of the first few samples.
    Their tables go to the module with the next few.

    Returns the samples, and record's summary."""
    guest.run(f"mkfifo in out; {command} <in >out 2>errors & echo $! >pid")
    guest.run("sleep 1000 >in & sleep 1000 <out &")
    guest.run("read line <out")
    guest.run(f"""
        pmcctl record -o /tmp/p --raw /tmp/raw --source {source} -e dcache-miss:u -c 2003 \
            -p $(cat pid) 2>log &
        recorder=$!
        sleep 2; echo 3 >in; read line <out; sleep 8; echo 3 >in; read line <out; sleep 2
        echo {rounds} >in; read line <out; sleep 0.3
        kill -INT $recorder; wait $recorder || true""")
    return samples_in(guest.read("/tmp/raw").decode()), guest.read("log").decode()


def assert_charged_to_chase(guest, samples, name, line):
    """Its neighbours miss a few times too, when they come back to lines that the chase has pushed out."""
    assert len(samples) > 300
    assert_nearly_whole(samples)
    rows = guest.run("pmcctl report --dir /tmp/p --by function --format json").json()["events"][0]["rows"]
    shares = {row["function"].partition("(")[0].rpartition(".")[2]: row["share"] for row in rows}
    assert shares["chase"] > 0.9
    assert shares.get("before", 0) + shares.get("after", 0) < 0.02
    lines = [sample.interpreted[0].line for sample in samples if sample.names[:1] == [name]]
    assert sum(each in line for each in lines) > 0.9 * len(lines)


def assert_walked_in_place(source, summary):
    if source == "kmod":
        assert float(re.search(r"([\d.]+)% walked in place", summary)[1]) > 50


@pytest.mark.every_case
@pytest.mark.parametrize("package, source, release", runs(CONDA_PYTHONS, [("kmod", "6.1"), ("perf", "5.10")]))
def test_misses_go_to_the_python_function_that_chases_pointers(lab, package, source, release):
    guest = boot(lab, source, release)
    samples, summary = record_chase(guest, source, f"{install_python(guest, package)} /app/chase.py", 500)
    assert_charged_to_chase(guest, samples, "chase", [line_of("chase.py", "the load")])
    assert_walked_in_place(source, summary)


@pytest.mark.every_case
@pytest.mark.parametrize("package, source, release", runs(CONDA_JDKS, [("kmod", "6.12")]))
def test_misses_go_to_the_java_method_that_chases_pointers(lab, tmp_path, package, source, release):
    guest = boot(lab, source, release)
    samples, summary = record_chase(guest, source, f"{install_java(guest, package, tmp_path)} shop.Chase",
                                    250)
    load = line_of("Chase.java", "the load")
    # A sample skids, and the loop's own line comes right after the load.
    assert_charged_to_chase(guest, samples, "shop.Chase.chase(int[], int)", [load - 1, load])
    assert_walked_in_place(source, summary)


def record_churn(guest, command):
    log = guest.run(f"pmcctl record --raw /tmp/raw --source kmod -e cycles:u -F 1000 -- {command}").stdout
    return samples_in(guest.read("/tmp/raw").decode()), log


@pytest.mark.thorough
def test_the_module_gives_no_wrong_name_to_python_code_that_is_reused(lab):
    guest = boot(lab, "kmod", "6.12")
    samples, log = record_churn(guest, f"{install_python(guest, DEBIAN)} /app/churn.py 3")
    right, unnamed = assert_no_wrong_name(samples, log, lambda number: f"made_{number:06}")
    assert right > 300 and unnamed > 50


@pytest.mark.thorough
@pytest.mark.parametrize("package", [DEBIAN, *CONDA_JDKS])
def test_the_module_gives_no_wrong_name_to_java_code_that_is_reused(lab, tmp_path, package):
    guest = boot(lab, "kmod", "6.12")
    flags = ("-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,*Made*::accept' "
             "-XX:ReservedCodeCacheSize=6m")
    samples, log = record_churn(guest, f"{install_java(guest, package, tmp_path)} {flags} shop.Churn 4")
    right, _ = assert_no_wrong_name(samples, log, lambda number: f"shop.Churn$Made{number:06}.accept(int)")
    assert right > 300
