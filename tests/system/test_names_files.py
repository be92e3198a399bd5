# SPDX-License-Identifier: GPL-2.0-or-later
"""Samples go to the file that really ran, whatever happens to its path or its process."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from naming import address_of, assert_spent, build, functions, need, record, unnamed_reason
from product import NOBODY, PMCCTL, report, run, samples_by, wait_until


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A and B, with and without build IDs. They are not PIE, so their addresses are the same."""
    folder = tmp_path_factory.mktemp("programs")
    for name in "AB":
        build(folder / name, "-no-pie", hot=name.lower())
        build(folder / f"{name}-no-id", "-no-pie", "-Wl,--build-id=none", hot=name.lower())
        build(folder / f"{name}.so", "-shared", "-fPIC", hot=name.lower())
    build(folder / "static", "-static", hot="b")
    return folder


@pytest.fixture
def here(programs, tmp_path):
    return shutil.copytree(programs, tmp_path / "here")


@pytest.mark.parametrize("kind", ["", "-no-id"])
@pytest.mark.parametrize("script", [
    "cp $A x; ./x 250 delete; cp $B x; ./x 500 delete",
    "cp $A x; ./x 250; cp $B y; mv y x; ./x 500; rm x",
    "cp $A x; ./x 250; cp $B x; ./x 500; cp $A x",
    "touch -r $A $B; cp -p $A x; ./x 250; cp -p $B x; ./x 500; : >x",
], ids=["deleted", "replaced", "rewritten", "rewritten-with-its-time"])
def test_the_file_changes(here, kind, script):
    store, _ = record(here, f"A=A{kind} B=B{kind}; {script}")
    for program in here.glob("[ABx]*"):
        program.unlink()
    assert_spent(store, {"a": 250, "b": 500}, "--module", "x")


def test_a_file_that_is_rewritten_at_once_never_gets_the_other_name(here):
    turn = "cp A x; ./x 3 & echo $! a; wait; cp B x; ./x 3 & echo $! b; wait"
    store, output = record(here, f"for i in $(seq 40); do {turn}; done")
    ran = dict(line.split() for line in output.splitlines())
    rows = report(store, "--by", "pid,function", "--module", "x")["events"][0]["rows"]
    assert sum(row["samples"] for row in rows) > 100
    assert all(row["function"] == ran[str(row["pid"])] for row in rows if row["function"] in ("a", "b"))
    assert any(row["function"].startswith("x+0x") for row in rows)
    assert "gone" in unnamed_reason(store, "x")


def test_a_file_that_is_first_sampled_as_it_vanishes(here, root):
    os.truncate(here / "A", 4 << 20)  # Too large to be read before a sample asks for it.
    assert_spent(record(here, "./A 100 doze")[0], {"a": 100})


@pytest.mark.parametrize("script", [
    "mount --bind B A; ./A 300",
    "mkdir m; mount -t tmpfs none m; cp static m/A; chroot m /A 300",
    "mkdir m; mount -t tmpfs none m; cd m; mkdir low up work top; cp ../static low/A;"
    "mount -t overlay none -o lowerdir=low,upperdir=up,workdir=work top; unshare -pf chroot top /A 300",
], ids=["bind-mount", "chroot", "overlay"])
def test_the_path_is_not_ours(here, root, script):
    assert_spent(record(here, f"unshare -m sh -ec '{script}'")[0], {"a": 0, "b": 300}, "--module", "A")


def test_a_program_with_no_path(here):
    (here / "run.py").write_text("import os\nfile = os.memfd_create('ghost')\n"
                                 "os.write(file, open('A', 'rb').read())\nos.execve(file, ['A', '300'], {})")
    assert_spent(record(here, f"{sys.executable} run.py")[0], {"a": 300}, "--module", "memfd:ghost")


def test_an_ordinary_user_gets_the_names_of_a_deleted_program(programs, root, open_folder):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 2:
        pytest.skip("the kernel lets no ordinary user sample")
    shutil.copy(programs / "A", open_folder)
    run("./pmcctl", "record", "-o", "p", "--", "./A", "300", "delete", cwd=open_folder, user=NOBODY)
    assert_spent(open_folder / "p", {"a": 300})


def test_a_process_that_was_already_running_from_a_deleted_file(here, root, spawn):
    process = spawn(here / "A", 100000, "delete")
    wait_until(lambda: not (here / "A").exists())
    shutil.copy(here / "B", here / "A")
    found = functions(record(here, "sleep 1", "-a")[0], "--pid", str(process.pid))
    assert max(found, key=found.get) == "a" and "b" not in found


def test_a_storm_of_short_processes(here):
    store, _ = record(here, "sleep 0.1; for i in $(seq 150); do ./A 2; ./B 2; done")
    overrun = 150 * 0.4  # Each process finishes its last turn.
    assert_spent(store, {"a": 300, "b": 0}, "--process", "A", overrun=overrun)
    assert_spent(store, {"a": 0, "b": 300}, "--process", "B", overrun=overrun)


def test_fork_without_exec_and_exec_at_the_same_addresses(here):
    store, _ = record(here, f"./A 200 fork; ./A 200 {here}/B")
    assert_spent(store, {"a": 400, "b": 0}, "--process", "A")
    assert_spent(store, {"a": 0, "b": 200}, "--process", "B")


def test_a_reused_pid(here, root):
    # In a PID namespace of its own, where nothing else takes the number.
    script = "for p in A B; do echo 499 >/proc/sys/kernel/ns_last_pid; ./$p 200; done"
    run("unshare", "-pf", "--mount-proc", PMCCTL, "record", "-o", "p", "--", "sh", "-ec", script, cwd=here)
    assert_spent(here / "p", {"a": 200, "b": 0}, "--pid", "500", "--process", "A")
    assert_spent(here / "p", {"a": 0, "b": 200}, "--pid", "500", "--process", "B")


def test_another_library_at_the_same_address(here):
    build(here / "callee.so", "-shared", "-fPIC", source="callee.c")
    build(here / "special", here / "callee.so", source="special.c")
    store, addresses = record(here, "./special dlopen ./A.so a ./B.so b")
    assert len(set(addresses.split())) == 1
    assert_spent(store, {"a": 200}, "--module", "A.so")
    assert_spent(store, {"b": 200}, "--module", "B.so")


@pytest.mark.threads
def test_lost_records_never_give_the_old_program_s_names(here, root, spawn):
    """While the sampler is stopped its ring overflows, and A becomes B unseen."""
    cpu = min(os.sched_getaffinity(0))
    process = spawn("taskset", "-c", cpu, "./A", 100000, "flood", "./B", cwd=here, stdin=subprocess.PIPE)
    sampler = spawn(PMCCTL, "record", "-e", "cpu-clock", "--window", "1s", "-o", here / "p",
                    "-p", process.pid)
    wait_until(lambda: "cpu-clock" in run(PMCCTL, "report", "--dir", here / "p", status=None).stdout)
    sampler.send_signal(signal.SIGSTOP)
    process.stdin.close()
    wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe").endswith("/B"))
    time.sleep(0.3)  # B runs unseen meanwhile. Any length will do.
    sampler.send_signal(signal.SIGCONT)
    wait_until(lambda: "b" in functions(here / "p"))
    assert "a" not in functions(here / "p")
    assert set(samples_by(here / "p", "process", "--function", "b")) == {"B"}


def test_a_filesystem_can_be_unmounted_soon_after_its_last_process(here, root):
    os.truncate(here / "B", 4 << 20)
    script = """mkdir m; mount -t tmpfs none m; cp A B m; m/A 200; m/B 0 doze & sleep 1; kill $!
        for i in $(seq 150); do umount m && exit; sleep 0.2; done; exit 1"""
    run("unshare", "-m", PMCCTL, "record", "-o", "p", "--", "sh", "-ec", script, cwd=here)
    assert_spent(here / "p", {"a": 200})


@pytest.mark.parametrize("damage", ["truncated", "huge-table", "garbage"])
def test_a_damaged_file_costs_only_its_own_names(here, damage):
    start = address_of(here / "A", "a")
    data = bytearray((here / "A").read_bytes())
    headers = int.from_bytes(data[40:48], "little")
    if damage == "truncated":
        del data[headers + 100:]
    elif damage == "garbage":
        data[headers:] = b"\xff" * (len(data) - headers)
    else:
        table = next(at for at in range(headers, len(data), 64) if data[at + 4] == 2)
        data[table + 32:table + 40] = (50 << 30).to_bytes(8, "little")
    (here / "A").write_bytes(data)
    if damage == "huge-table":
        os.truncate(here / "A", 60 << 30)
    store, _ = record(here, "./A 200; ./B 200")
    assert_spent(store, {"a": 0, "b": 200, f"A+{start:#x}": 200})
    assert "rebuild" in unnamed_reason(store, "A")


def test_containers_and_units_are_named(here, root):
    """The runtime's state file is in a mount namespace of the test's own."""
    need("findmnt")
    tree = run("findmnt", "-nt", "cgroup2", "-o", "TARGET", status=None).stdout.split()
    if not tree:
        pytest.skip("needs the cgroup v2 hierarchy")
    top = f"{tree[0]}/pmcsample-test-{os.getpid()}"
    known, unknown = "1a" * 32, "2b" * 32
    script = f"""mount -t tmpfs none /var/lib; state=/var/lib/docker/containers/{known}; mkdir -p $state
        echo '{{"Name": "/shop"}}' >$state/config.v2.json
        {PMCCTL} record -e cpu-clock -o p -- sh -ec '
            for group in docker-{known}.scope docker-{unknown}.scope web.service; do
                mkdir -p {top}/$group; sh -ec "echo 0 >{top}/$group/cgroup.procs; exec ./A 200"
                rmdir {top}/$group
            done; rm -r /var/lib/docker; rmdir {top}'"""
    run("unshare", "-m", "sh", "-ec", script, cwd=here)
    for name in ("shop", unknown[:12], "web.service"):
        assert_spent(here / "p", {"a": 200}, "--container", name)
