# SPDX-License-Identifier: GPL-2.0-or-later
"""Generated code has the name that held when it was sampled."""

from pathlib import Path
from subprocess import PIPE

import pytest
from naming import assert_spent, build, functions, hottest, need, record, unnamed_reason
from product import NOBODY, pmcctl, run, samples_by

SCRIPT = "function hotLoop(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x }" \
         "for (let i = 0; i < 4000; i++) hotLoop(100000)"
CLASS = """public class Shop {
    static int hotLoop(int x) { for (int i = 0; i < 100000; i++) x = x * x + i; return x; }
    public static void main(String[] a) {
        int x = 1; for (int i = 0; i < 8000; i++) x = hotLoop(x); System.out.println(x); } }"""
# A perf map is read every 20 ms, or later on a busy machine. Samples between the readings around a change
# stay unnamed.
AROUND_A_CHANGE = 100


@pytest.fixture
def here(tmp_path):
    build(tmp_path / "runtime", source="runtime.c")
    yield tmp_path
    for store in tmp_path.glob("store*"):
        for pid in samples_by(store, "pid"):
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def contained(folder, command):
    """Runs a command with PIDs and a /tmp of its own, which are gone when it ends."""
    (folder / "inside.sh").write_text(f"mount -t tmpfs none /tmp; {command}; true")
    return "unshare -pfm --mount-proc sh -e inside.sh"


@pytest.mark.parametrize("how", ["map", "delete", "dump"])
def test_an_address_is_used_again(here, how):
    store, _ = record(here, f"./runtime {how} first second; rm -f jit-*.dump")
    assert_spent(store, {"first": 300, "second": 300}, "--module", "[jit]",
                 unnamed=0 if how == "dump" else AROUND_A_CHANGE)


def test_a_dump_that_is_written_after_some_seconds(here):
    names = "first second third fourth fifth"
    store, _ = record(here, f"./runtime dump {names}; rm -f jit-*.dump")
    assert_spent(store, dict.fromkeys(names.split(), 300), "--module", "[jit]")


@pytest.mark.parametrize("window", ["10s", "50ms"])
@pytest.mark.parametrize("how", ["late", "half"])
def test_a_map_that_is_late_or_half_written(here, how, window):
    assert_spent(record(here, f"./runtime {how} first", "--window", window)[0], {"first": 300, "cut_sh": 0})


def test_a_map_in_a_container(here, root):
    store, _ = record(here, contained(here, "./runtime map first second"))
    assert_spent(store, {"first": 300, "second": 300}, unnamed=AROUND_A_CHANGE)


@pytest.mark.threads
def test_a_map_that_is_written_as_its_container_ends(here, root):
    store, _ = record(here, contained(here, "./runtime late first"))
    assert_spent(store, {"first": 300})


@pytest.mark.parametrize("prepare, reason", [
    ("true", "--perf-basic-prof"),
    ("mkfifo $map", "--perf-basic-prof"),
    ("cp everything $map; touch -d yesterday $map", "--perf-basic-prof"),
    ("ln -s $PWD/everything $map", "--perf-basic-prof"),
    (f"cp everything $map; chown {NOBODY} $map", "--perf-basic-prof"),
    ("truncate -s 100G $map", "larger than"),
    ("truncate -s 100M $map", "more than 8 MiB"),
], ids=["none", "fifo", "stale", "symlink", "another-user", "huge", "endless-line"])
def test_a_map_that_cannot_be_believed_costs_only_its_names(here, root, prepare, reason):
    build(here / "A")
    # It would cover the runtime's code, which lies at the top of the address space.
    lines = [f"{start << 31:x} 80000000 wrong\n" for start in range(0xe000, 0x10000)]
    (here / "everything").write_text("".join(lines))
    script = f"sh -ec 'map=/tmp/perf-$$.map; {prepare}; exec ./runtime none first'; ./A 100"
    store, _ = record(here, script)
    assert_spent(store, {"[jit]": 300, "wrong": 0, "a": 100})
    assert reason in unnamed_reason(store, "[jit]")


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
@pytest.mark.parametrize("in_container", [False, True])
def test_node(here, root, flag, in_container):
    command = f"{need('node')} {flag} -e '{SCRIPT}'"
    if in_container:
        command = contained(here, f"cd /tmp; {command}")
    store, _ = record(here, command, "--window", "100ms")  # node buffers a small jitdump until it ends.
    assert "hotLoop" in hottest(store, "function", "--module", "[jit]")


def test_java_in_a_container(here, root):
    (here / "Shop.java").write_text(CLASS)
    run(need("javac"), here / "Shop.java")
    flags = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    flags += " -XX:CompileCommand=dontinline,Shop::hotLoop"
    command = f"cp Shop.class /tmp; cd /tmp; {need('java')} {flags} Shop"
    found = functions(record(here, contained(here, command), "--window", "100ms")[0], "--module", "[jit]")
    assert "Shop.hotLoop" in max(found, key=found.get)


def test_code_from_before_a_fork(here):
    store, _ = record(here, "./runtime fork first & echo $! >pid; wait")
    Path(f"/tmp/perf-{int((here / 'pid').read_text())}.map").unlink()
    assert_spent(store, {"first": 300})


@pytest.mark.parametrize("seconds", [-20, 86400])
def test_a_dump_from_a_time_namespace(here, root, seconds):
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("needs time namespaces")
    store, _ = record(here, f"unshare -T --monotonic {seconds} ./runtime dump first second")
    assert_spent(store, {"first": 300, "second": 300}, "--module", "[jit]")


@pytest.mark.parametrize("form", [
    "0x{0} 0xa first\n", "0X{0} 0XA first\r\n", "0000{0}\ta\tfirst\n", "{0} a first", "  {0}  a  first\n",
    "\ufeff{0} a first\n", "# a comment\n\n1 0 empty\n{0} a first\n", "\0\0\0\0{0} a first\n", "recorded"])
def test_a_map_in_any_form_and_after_the_recording(here, start_daemon, spawn, form):
    daemon = start_daemon(here / "store0", "-e", "cpu-clock", "-F", 4000, "--stacks", "none", "--start")
    runtime = spawn(here / "runtime", "wait", "first", stdin=PIPE, stdout=PIPE, text=True, bufsize=1)
    address = runtime.stdout.readline().strip()
    path = Path(f"/tmp/perf-{runtime.pid}.map")
    if form != "recorded":
        path.write_text(form.format(address))
    runtime.stdin.write("\n")
    assert runtime.stdout.readline() == "done\n"
    if form != "recorded":
        runtime.communicate("\n")
    pmcctl("shutdown", "--dir", daemon.store)
    if form == "recorded":
        path.write_text(f"{address} a first\n")
    assert_spent(daemon.store, {"first": 300}, "--pid", runtime.pid)
