# SPDX-License-Identifier: GPL-2.0-or-later
"""A process that makes mappings, names, threads or processes without end costs no other its names."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from naming import assert_spent, build, functions
from product import NOBODY, WORKLOADS, pmcctl, report, run, samples_by, wait_until

PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
CPU = min(os.sched_getaffinity(0))
thorough = pytest.mark.thorough


@pytest.fixture(scope="module")
def here():
    """Programs that any user can run, and the folder `deep`, whose path is almost as long as one can be."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        build(folder / "flood", "-pthread", source="flood.c")
        build(folder / "plugins", source="plugins.c")
        for function in ("a", "b"):
            build(folder / f"{function}.so", "-shared", "-fPIC", hot=function)
        for function in ("newcomer", "brief"):
            build(folder / function, hot=function)
        deep = folder.joinpath(*["d" * 250] * 15)
        deep.mkdir(parents=True)
        deep.chmod(0o777)
        (folder / "deep").symlink_to(deep)
        (deep / ("d" * 200)).mkdir()
        (folder / "deeper").symlink_to(deep / ("d" * 200))
        os.link(folder / "b.so", folder / "deeper/b.so")
        yield folder


@pytest.fixture
def start_flood(here, spawn):
    """Starts a flood by an ordinary user."""
    def start(how, folder="deep", user=NOBODY):
        flood = spawn("taskset", "-c", CPU, "./flood", how, folder, cwd=here, user=user, **PIPES)
        assert flood.stdout.readline() == "\n"
        return flood

    return start


@pytest.fixture
def beside_flood():
    """Runs bystanders on another CPU than floods. On the same one it is chance which of their records the
    kernel loses, and a test of its own makes that certain."""
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")

    def move():
        os.sched_setaffinity(0, cpus - {CPU})

    yield move
    os.sched_setaffinity(0, cpus)


def call(host, function, milliseconds, folder="."):
    """Has a `plugins` process spend that long in the library of that name. Returns the function's address."""
    print(f"{folder}/{function}.so", function, milliseconds, file=host.stdin, flush=True)
    return int(host.stdout.readline(), 16)


def sample(start_daemon, store, stacks="none", whole_machine=False):
    """Unless it is the whole machine, what this process starts from now on."""
    scope = [] if whole_machine else ["-p", os.getpid()]
    return start_daemon(store, "--start", "-e", "cpu-clock", "--stacks", stacks, "--window", "1s", *scope)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def finish(daemon, most_mib):
    peak = peak_mib(daemon.pid)
    daemon.ask("stop")
    # A sanitiser's own memory would be counted too.
    if not re.search("lib[at]san|__[at]san_init", run("nm", "-D", f"/proc/{daemon.pid}/exe").stdout):
        assert peak <= most_mib


def check_bystanders(here, store, spawn, daemon, flood, most_mib):
    """One runs from before the flood and loads a library during it; one starts during it; some are brief."""
    host = spawn("./plugins", cwd=here, **PIPES)
    call(host, "a", 0)
    floods = flood()
    call(host, "a", 200)
    late_host = spawn("./plugins", cwd=here, **PIPES)
    call(late_host, "b", 0)
    run("./newcomer", 200, cwd=here)
    call(late_host, "b", 200)
    run("sh", "-c", "for i in $(seq 10); do ./brief 20; done", cwd=here)
    finish(daemon, most_mib)
    for process in floods:
        process.kill()

    assert_spent(store, {"a": 200}, "--pid", host.pid)
    assert_spent(store, {"b": 200}, "--pid", late_host.pid)
    assert_spent(store, {"newcomer": 200}, "--process", "newcomer")
    assert_spent(store, {"brief": 200}, "--process", "brief", overrun=10)
    assert report(store)["events"][0]["lost"] == 0


@pytest.mark.parametrize("how, stacks", [
    ("mappings", "none"), ("mappings", "unwind"), ("renames", "none"),
    *(pytest.param(how, "none", marks=thorough)
      for how in ("spread", "files", "anonymous", "mprotect", "forks", "execs", "threads", "live")),
])
def test_a_flood_blinds_nobody(here, store, spawn, start_daemon, start_flood, beside_flood, how, stacks):
    daemon = sample(start_daemon, store, stacks)
    beside_flood()
    check_bystanders(here, store, spawn, daemon, lambda: [start_flood(how)], 64 if stacks == "none" else 192)
    if how in ("mappings", "renames", "anonymous", "mprotect", "live"):
        assert report(store)["process_records_dropped"] == daemon.status()["process_records_dropped"] > 0
        assert "came too fast" in " ".join(pmcctl("report", "--dir", store).stdout.split())
        assert functions(store, "--module", "flood")["own"] > 0
    if stacks == "unwind":
        assert report(store, "--process", "plugins")["events"][0]["stacks"]["whole_share"] >= 0.9


@thorough
def test_processes_with_huge_maps_from_before_the_start(here, store, spawn, start_daemon, start_flood,
                                                        beside_flood):
    floods = [start_flood("live") for _ in range(3)]
    daemon = sample(start_daemon, store, whole_machine=True)
    beside_flood()
    check_bystanders(here, store, spawn, daemon, lambda: floods, 64)
    assert functions(store, "--module", "flood")["own"] > 0


@thorough
def test_a_flood_of_cgroups_costs_no_other_its_path(here, store, start_daemon):
    mount = run("findmnt", "-nfo", "TARGET", "-t", "cgroup2", status=None).stdout.strip()
    if not mount or not os.access(mount, os.W_OK):
        pytest.skip("needs to make cgroups in v2")
    top = Path(tempfile.mkdtemp(dir=mount))
    deep = top.joinpath(*["d" * 250] * 15)
    try:
        daemon = sample(start_daemon, store)
        (top / "quiet.service").mkdir()
        deep.mkdir(parents=True)
        for number in range(5000):
            (deep / str(number)).mkdir()
            (deep / str(number)).rmdir()
        run("sh", "-ec", f"echo $$ >{top}/quiet.service/cgroup.procs; exec ./newcomer 200", cwd=here)
        finish(daemon, 64)
    finally:
        run("find", top, "-depth", "-type", "d", "-delete")
    assert_spent(store, {"newcomer": 200}, "--container", "quiet.service")


def test_a_library_that_takes_another_s_place_unseen_never_has_its_names(here, store, spawn, start_daemon,
                                                                         start_flood):
    """While the daemon is stopped the ring of mappings overflows, and a.so gives way to b.so. The ring has
    no room for that library's long path, but it has for short records that come later, such as an exit."""
    daemon = sample(start_daemon, store)
    changing, steady, ending = (spawn("taskset", "-c", CPU, "./plugins", cwd=here, **PIPES) for _ in range(3))
    places = [call(host, "a", 0) for host in (changing, steady, ending)]
    run("./newcomer", 50, cwd=here)
    wait_until(lambda: daemon.status()["store"]["windows_stored"] > 0 and "newcomer" in functions(store))
    daemon.send(signal.SIGSTOP)
    flood = start_flood("mappings")
    flood.stdin.close()
    assert flood.wait() == 0
    later = [call(changing, "b", 100, "deeper"), call(steady, "a", 100), call(ending, "b", 100, "deeper")]
    assert later == places
    ending.stdin.close()
    ending.wait()
    daemon.send(signal.SIGCONT)
    wait_until(lambda: call(changing, "b", 50, "deeper") and "b" in functions(store, "--pid", changing.pid))
    daemon.ask("stop")
    assert "a" not in functions(store, "--pid", changing.pid)
    assert "a" not in functions(store, "--pid", ending.pid)
    assert samples_by(store, "process", "--pid", ending.pid)["plugins"] > 0
    assert_spent(store, {"a": 100}, "--pid", steady.pid)


@pytest.mark.parametrize("how, count", [
    ("forked", 500), *(pytest.param(how, 6000, marks=thorough) for how in ("forked", "execed")),
])
@pytest.mark.parametrize("order", ["before", pytest.param("after", marks=thorough)])
def test_a_crowd_of_processes_is_named_in_little_memory(store, spawn, start_daemon, how, count, order):
    daemon = sample(start_daemon, store) if order == "after" else None
    crowd = spawn(WORKLOADS / "crowd", how, count, **PIPES)
    assert crowd.stdout.readline() == "ready\n"
    daemon = daemon or sample(start_daemon, store, whole_machine=True)
    pmcctl("mark", "--dir", store, "ready")
    begun = daemon.status()["store"]["windows_stored"]
    wait_until(lambda: daemon.status()["store"]["windows_stored"] > begun + 1)
    finish(daemon, 64)
    crowd.stdin.close()
    crowd.wait()
    found = functions(store, "--process", "crowd", "--since", "mark:ready")
    assert found["take_turn"] > 0 and found.get("[unknown]", 0) <= sum(found.values()) / 100
