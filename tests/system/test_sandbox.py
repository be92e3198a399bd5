# SPDX-License-Identifier: GPL-2.0-or-later
"""The symbolizer as pmcd and pmcctl run it: its sandbox, its absence, and the files that kill it."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from made_up import Samples, make_store
from many_functions import build_many_functions
from product import PMCCTL, PMCD, ROOT, SYMBOLIZER, Daemon, pmcctl, report, run, wait_until
from programs import compile_c, functions_named

WORKER_ID = "65533"
SOURCE = "struct pair { int a, b; };\nint hot(struct pair *p)\n{\n  return p->a;\n}\nint main(void) {}\n"

# Runs a command as a container would that has no seccomp to offer: EPERM for the call, and for its prctl.
WITHOUT_SECCOMP = """
import ctypes, os, sys
class Compare(ctypes.Structure):
    _fields_ = [("at", ctypes.c_uint), ("op", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64)]
lib = ctypes.CDLL("libseccomp.so.2")
lib.seccomp_init.restype = ctypes.c_void_p
allow, eperm, equals, set_seccomp = 0x7FFF0000, 0x50001, 4, 22
rules = ctypes.c_void_p(lib.seccomp_init(allow))
number = lib.seccomp_syscall_resolve_name
assert lib.seccomp_rule_add_array(rules, eperm, number(b"seccomp"), 0, None) == 0
first_argument = ctypes.byref(Compare(0, equals, set_seccomp))
assert lib.seccomp_rule_add_array(rules, eperm, number(b"prctl"), 1, first_argument) == 0
assert lib.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


class WrappedDaemon(Daemon):
    def __init__(self, words, store, *flags, **options):
        self.store = store
        self.messages = run(*words, "--dir", store, *flags, **options).stderr
        self.pid = self.status()["pid"]
        self._process = os.pidfd_open(self.pid)


@pytest.fixture
def launch(root, store):
    """launch([..., PMCD], *flags) gives a Daemon, which is killed when the test ends."""
    daemons = []

    def start(words, *flags, **options):
        daemons.append(WrappedDaemon(words, store, *flags, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.end()


def worker_of(daemon):
    """The one that an idle daemon starts, to learn about its sandbox."""
    tasks = Path(f"/proc/{daemon.pid}/task").iterdir()
    (worker,) = [pid for task in tasks for pid in (task / "children").read_text().split()]
    return Path("/proc", worker)


def fields_of(process):
    lines = (process / "status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


def assert_powerless(worker):
    fields = fields_of(worker)
    assert [int(fields[name][0], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")] == [0] * 4
    assert fields["NoNewPrivs"] == ["1"]
    return fields


def has_ended(process):
    try:
        return fields_of(process)["State"][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def has_thread_sanitizer():
    """It cannot start under a limit on memory."""
    return b"__tsan_init" in PMCCTL.read_bytes()


def test_the_sandbox_is_whole_with_the_capabilities_of_the_unit(launch):
    unit = (ROOT / "scripts/packaging/pmcsample.service").read_text()
    names = " ".join(re.findall(r"^CapabilityBoundingSet=(.*)", unit, re.M)).lower().split()
    bounds = ",".join(["-all", *("+" + name.removeprefix("cap_") for name in names)])
    with open(__file__) as inherited:
        daemon = launch(["setpriv", "--bounding-set", bounds, "--no-new-privs", "--groups", "4,5", PMCD],
                        pass_fds=[inherited.fileno()])
    worker = worker_of(daemon)
    fields = assert_powerless(worker)
    assert fields["Uid"] == fields["Gid"] == [WORKER_ID] * 4 and fields["Groups"] == []
    assert int(fields["Seccomp_filters"][0]) == int(fields_of(Path("/proc/self"))["Seccomp_filters"][0]) + 1
    assert fields["NSsid"][0] == worker.name
    assert (worker / "mem").stat().st_uid == 0  # So it is for a process that is not dumpable.
    assert (worker / "environ").read_bytes() == b""
    assert (worker / "oom_score_adj").read_text() == "1000\n"
    assert re.search(r"core file size +0 +0 ", (worker / "limits").read_text())
    files = {fd.name: os.readlink(fd).split(":")[0] for fd in (worker / "fd").iterdir()}
    assert files == {"0": "/dev/null", "1": "/dev/null", "2": "/dev/null", "3": "socket"}
    status = daemon.status()["symbolizer"]
    assert (status["sandbox"], status["sandbox_missing"], status["problem"]) == ("whole", [], None)

    # Stopped, it cannot notice that its socket has closed.
    os.kill(int(worker.name), signal.SIGSTOP)
    daemon.end()
    wait_until(lambda: has_ended(worker))


@pytest.mark.parametrize("forbidden", ["setuid", "kill"])
def test_where_it_may_not_change_user_it_keeps_the_rest(launch, forbidden):
    daemon = launch(["setpriv", "--bounding-set", "-" + forbidden, PMCD])
    fields = assert_powerless(worker_of(daemon))
    assert (fields["Uid"][0], fields["Seccomp"]) == ("0", ["2"])
    status = daemon.status()["symbolizer"]
    assert status["sandbox"] == "partial"
    assert status["sandbox_missing"] == ["a user of its own (Operation not permitted)"]
    assert re.search(r"^sandbox +lacks a user of its own", daemon.ask("status").stdout, re.M)


def test_without_seccomp_it_keeps_the_rest(launch):
    daemon = launch([sys.executable, "-c", WITHOUT_SECCOMP, PMCD])
    assert assert_powerless(worker_of(daemon))["Uid"][0] == WORKER_ID
    (missing,) = daemon.status()["symbolizer"]["sandbox_missing"]
    assert missing.startswith("seccomp")


def test_sampling_goes_on_without_a_symbolizer_and_path_is_not_searched(launch, tmp_path, store):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(PMCD, tmp_path / "bin")
    daemon = launch([alone], "--start", "-e", "cpu-clock", "--window", "1s",
                    env={**os.environ, "PATH": f"{SYMBOLIZER.parent}:{os.environ['PATH']}"})
    problem = daemon.status()["symbolizer"]["problem"]
    assert problem.startswith(f"pmc-symbolizer is neither in {tmp_path}/bin nor in ") and "; " in problem
    assert "pmc-symbolizer is neither in" in daemon.ask("status").stdout
    wait_until(lambda: daemon.status()["store"]["windows_stored"] > 0)


def test_a_file_kills_one_worker_however_many_processes_run_it(launch, spawn, tmp_path, store):
    if has_thread_sanitizer():
        pytest.skip("ThreadSanitizer cannot start under a limit on memory")
    (tmp_path / "bin").mkdir()
    starved = tmp_path / "bin/pmc-symbolizer"
    starved.write_text(f'#!/bin/sh\nexec prlimit --data={1 << 20} {SYMBOLIZER} "$@"\n')
    starved.chmod(0o755)
    program = build_many_functions(tmp_path / "large", 100_000)
    processes = [spawn("nice", program, 120, 1) for _ in range(2)]
    daemon = launch([shutil.copy(PMCD, tmp_path / "bin")], "--start", "-e", "cpu-clock", "--stacks", "none",
                    "--window", "1s", "--pid", ",".join(str(process.pid) for process in processes))

    def killers():
        return [fatal["name"] for fatal in daemon.status()["symbolizer"]["last_fatal_inputs"]]

    def reasons():
        unnamed = [part for event in report(store)["events"] for part in event["unnamed"]]
        return [part["reason"] for part in unnamed if part["module"] == "large"]

    wait_until(lambda: str(program) in killers())
    windows = daemon.status()["store"]["windows_stored"]
    wait_until(lambda: daemon.status()["store"]["windows_stored"] > windows)
    status = daemon.status()["symbolizer"]
    assert status["killed"] == status["fatal_inputs"]
    assert re.search(r"^unread +/", daemon.ask("status").stdout, re.M)
    program.unlink()  # Or pmcctl's own symbolizer would name it.
    wait_until(lambda: any("the symbolizer was killed at" in reason for reason in reasons()))


@pytest.fixture
def program(tmp_path):
    return compile_c(tmp_path, {"app.c": SOURCE})


def sample_hot(store, program):
    return make_store(store, [Samples(functions_named(program, "hot"), 5, has_stack=False)])


def lines_of(store, *words):
    flags = ["--dir", store, "--by", "line", "--format", "json"]
    result = json.loads(run(*words, "report", *flags).stdout)
    return [row["line"] for row in result["events"][0]["rows"]], result["warnings"]


def test_an_installed_symbolizer_is_found_and_only_needed_for_files(tmp_path, store, program):
    sample_hot(store, program)
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(PMCCTL, tmp_path / "bin")
    assert run(alone, "report", "--dir", store).stdout == pmcctl("report", "--dir", store).stdout
    lines, warnings = lines_of(store, alone)
    assert lines == ["app:?"] and any("pmc-symbolizer is neither in" in warning for warning in warnings)
    (tmp_path / "libexec/pmcsample").mkdir(parents=True)
    shutil.copy(SYMBOLIZER, tmp_path / "libexec/pmcsample")
    assert lines_of(store, alone)[0] == ["app.c:3"]


def test_lines_under_a_limit_on_the_address_space_and_with_sigchld_ignored(store, program):
    sample_hot(store, program)
    assert lines_of(store, "env", "--ignore-signal=CHLD", PMCCTL)[0] == ["app.c:3"]
    if not has_thread_sanitizer():
        assert lines_of(store, "prlimit", f"--as={400 << 20}", PMCCTL)[0] == ["app.c:3"]


# The C library's types give dwz something to share beside names.
INLINING = """#include <stdio.h>
FILE *stream;
static inline __attribute__((always_inline)) int a_name_that_both_programs_have(volatile int *p)
{ return *p; }
int hot(int *p) { return a_name_that_both_programs_have(p); }
int main(void) {}
"""


@pytest.mark.parametrize("kind", ["dwz", "moved dwo"])
def test_dwarf_in_other_files_is_found_beside_the_program(tmp_path, store, kind):
    flags = ["-g", "-O1", "-fcf-protection=none", *(["-gsplit-dwarf"] if "dwo" in kind else [])]
    folder = compile_c(tmp_path / "built", {"app.c": INLINING}, flags=flags).parent
    if kind == "dwz":
        shutil.copy(folder / "app", folder / "twin")
        run("dwz", "-m", "common.debug", "app", "twin", cwd=folder)
    folder = folder.rename(tmp_path / "moved")
    sample_hot(store, folder / "app")

    def inlined():
        return [row["inlined"] for row in report(store, "--by", "line")["events"][0]["rows"]]

    assert inlined() == ["a_name_that_both_programs_have"]
    (part,) = [*folder.glob("*.dwo"), *folder.glob("*.debug")]
    part.unlink()
    assert inlined() != ["a_name_that_both_programs_have"]


@pytest.mark.parametrize("client", [PMCD, PMCCTL])
def test_the_clients_link_no_parser(client):
    assert not re.search(r"lib(elf|dw|opcodes|Zydis|lzma)\b", run("readelf", "-d", client).stdout)
    parsers = r"elf_begin|dwarf_begin|cplus_demangle|rust_demangle|init_disassemble|ElfFile|parse_jit_piece"
    assert re.findall(parsers, run("nm", "--no-sort", client).stdout) == []
    assert re.search(parsers, run("nm", "--no-sort", SYMBOLIZER).stdout)
