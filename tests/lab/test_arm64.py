# SPDX-License-Identifier: GPL-2.0-or-later
"""The module and the programs on arm64. QEMU's PMU counts a cycle each nanosecond, and in exact mode an
instruction takes one. All but the last two tests share one guest."""

import json
import re
from collections import Counter

import as_built
import pytest
from call_stacks import assert_nearly_all, is_descent, share, stacks_in
from measuring import PROGRAMS, by_name, report
from pmclab import ROOT, host, programs
from pmclab.toolchain import ARM64
from pytest import approx

WORKLOADS = ROOT / "tests/workloads"
SOURCES = {"kernel": "--backend kernel", "perf": "--source perf"}
PLAIN = ["-fno-optimize-sibling-calls", "-Wl,-z,lazy"]
BUILDS = {
    "bare": [*PLAIN, "-fomit-frame-pointer"],
    "chained": [*PLAIN, "-fno-omit-frame-pointer"],
    "signed": [*PLAIN, "-fno-omit-frame-pointer", "-mbranch-protection=bti+pac-ret+leaf+b-key"],
}
# In arm64_calls.c. Names that are not there belong to the C library and the vdso.
CALLER = {"leaf": "inner", "roomy_leaf": "inner", "inner": "outer", "outer": "calls",
          "clock_gettime@plt": "outer", "clock_gettime": "outer", "__kernel_clock_gettime": "clock_gettime"}
BELOW_MAIN = ["__libc_start_main", "_start"]

pytestmark = pytest.mark.every_case
# A second kernel costs a download, so only --every-case takes it.
KERNELS = ["6.12", pytest.param("6.1", marks=pytest.mark.thorough)]


def boot(lab, builds, **choices):
    guest = lab.boot(exact=True, cpus=1, **choices)
    for name in builds:
        guest.install_c(PROGRAMS / "arm64_calls.c", flags=BUILDS[name])
        guest.run(f"mv /usr/local/bin/arm64_calls /usr/local/bin/{name}")
    guest.run("insmod pmcsample.ko")
    return guest


@pytest.fixture(scope="module", params=KERNELS)
def guest(module_lab, request):
    guest = boot(module_lab, ["bare", "chained"], pmu="arm64", kernel=request.param)
    guest.install_c(WORKLOADS / "shares.c", flags=["-O1"])
    guest.install_c(WORKLOADS / "call_stacks/recursion.c", flags=["-fomit-frame-pointer"])
    return guest


def record(guest, flags, command):
    """The stacks, and the percentage of them that were walked in the interrupt."""
    messages = guest.run(f"rm -rf /tmp/p; pmcctl record -o /tmp/p --raw /tmp/raw {flags} -- {command}").stderr
    in_place = re.search(r"([\d.]+)% walked in place", messages)
    return list(stacks_in(guest.run("cat /tmp/raw").stdout)), float(in_place[1]) if in_place else 0


def known(stack):
    """Without the C library's nameless caller of main()."""
    return [name for name in stack.names if not name.startswith(("0x", "[", "libc"))]


def assert_known_stacks(stacks, above_calls):
    """Every sample in those functions has exactly the stack that the source gives."""
    seen = Counter()
    for stack in stacks:
        if stack.names[0] not in CALLER:
            continue
        expected = stack.names[:1]
        while expected[-1] in CALLER:
            expected.append(CALLER[expected[-1]])
        assert (known(stack), stack.truncated) == (expected + above_calls + BELOW_MAIN, False)
        seen[stack.names[0]] += 1
    # Rarer ones, such as the PLT's four instructions, may go unsampled.
    assert set(seen) >= {"leaf", "roomy_leaf", "inner", "outer", "__kernel_clock_gettime"}, seen


@pytest.mark.parametrize("flags", [f"{way} -e cycles:u" for way in SOURCES.values()] +
                         ["--backend timer -e cpu-clock:u"])
def test_shares(guest, flags):
    guest.run(f"rm -rf /tmp/p; pmcctl record -o /tmp/p --stacks none {flags} -c 50021 -- shares 10")
    [event] = report(guest, "--dir /tmp/p --module shares --by function")["events"]
    totals = {row["function"]: row["total"] for row in event["rows"]}
    shares = [totals[name] / sum(totals.values()) for name in ("sixty", "thirty", "ten")]
    assert shares == approx([0.6, 0.3, 0.1], abs=0.03)


def test_the_commands_as_typed(guest):
    text = guest.run("""
        pmcd --events cycles
        pmcctl start; shares 100; pmcctl stop; pmcctl shutdown
        cat /var/lib/pmcd/reports/latest.txt""").stdout
    assert "backend kernel" in text and "shares" in text
    [event] = report(guest, "--module shares --by function")["events"]
    assert [row["function"] for row in event["rows"][:3]] == ["sixty", "thirty", "ten"]


@pytest.mark.parametrize("program, mode", [("bare", "unwind"), ("chained", "fp")])
def test_stacks_lead_through_a_uretprobe(guest, program, mode):
    """On arm64 a copied stack is not mended, so only samples after the first tables' upload are judged."""
    file = programs.compile_c([PROGRAMS / "arm64_calls.c"], BUILDS[program], ARM64)
    [offset] = re.findall(r"(\w+) t calls$", host.run(f"{ARM64.prefix}nm", file), re.MULTILINE)
    tracing = "cd /sys/kernel/debug/tracing"
    guest.run(f"{tracing}; echo r /usr/local/bin/{program}:0x{offset} >uprobe_events; "
              "echo 1 >events/uprobes/enable")
    stacks, _ = record(guest, f"--backend kernel --stacks {mode} -e cycles:u -c 2000003",
                       f"{program} calls 12000000")
    hits = guest.run(f"{tracing}; cat uprobe_profile; echo 0 >events/uprobes/enable; echo >uprobe_events")
    assert hits.stdout.split()[-1] == "1"
    stacks = [stack for stack in stacks[len(stacks) // 2:] if "calls" in stack.names]
    assert share(stacks, lambda stack: stack.names[stack.names.index("calls"):][1:2] == ["main"]) == 1


@pytest.mark.parametrize("source", SOURCES)
def test_whole_stacks_without_frame_pointers_through_a_signal(guest, source):
    """The tables come after about 3,000,000 turns, and the module must walk some of the rest."""
    stacks, in_place = record(guest, f"{SOURCES[source]} -e cycles:u -c 200003", "bare signal 9000000")
    assert_known_stacks(stacks, ["handler", "__kernel_rt_sigreturn", "waiting_leaf", "signalled", "main"])
    assert (in_place > 10) == (source == "kernel")


def test_stacks_lead_through_lazy_binding(guest):
    stacks, _ = record(guest, "--backend kernel -e cycles:u -c 50021", "env LD_BIND_NOT=1 bare calls 40000")
    inside = [index for index, stack in enumerate(stacks) if "outer" in stack.names]
    stacks = [stack for stack in stacks[inside[0]:inside[-1]] if stack.modules[0].startswith("ld-linux")]
    assert share(stacks, lambda stack: known(stack)[-5:] == ["outer", "calls", "main", *BELOW_MAIN]) > 0.98


@pytest.mark.parametrize("source", SOURCES)
def test_a_recursion_100_deep(guest, source):
    stacks, _ = record(guest, f"{SOURCES[source]} -e cycles:u -c 500009", "recursion 100 8")
    stacks = [stack for stack in stacks if stack.names[0] == "bottom"]
    assert share(stacks, lambda stack: not stack.truncated and is_descent(stack, 100, "main", "_start")) == 1


@pytest.mark.parametrize("source", SOURCES)
def test_frame_pointers_lose_no_caller_to_the_link_register(guest, source):
    stacks, _ = record(guest, f"{SOURCES[source]} --stacks fp -e cycles:u -c 50021", "chained calls 800000")
    assert_known_stacks(stacks, ["main"])


@pytest.mark.parametrize("source", SOURCES)
def test_a_record_below_the_stack_pointer_as_in_go(guest, source):
    stacks, _ = record(guest, f"{SOURCES[source]} -e cycles:u -c 100003", "chained go 4000000")
    stacks = [stack for stack in stacks if stack.modules[0] == "[jit]"]
    expected = ["generating", "main", *BELOW_MAIN]
    assert share(stacks, lambda stack: known(stack)[-4:] == expected and not stack.truncated) == 1


def test_tables_take_over_again_above_generated_code(guest):
    stacks, in_place = record(guest, "--backend kernel -e cycles:u -c 300007", "chained jit 5000000")
    assert_known_stacks(stacks, ["generating", "main"])
    assert in_place > 10


@pytest.mark.parametrize("source", SOURCES)
def test_kernel_frames_are_named_and_lead_to_the_users(guest, source):
    stacks, _ = record(guest, f"{SOURCES[source]} -e cycles -c 100003", "bare kernel 15000")
    stacks = [stack for stack in stacks if stack.names[0] == "__arch_clear_user" and "reading" in stack.names]

    def is_right(stack):
        rest = iter(stack.names)
        return not stack.truncated and stack.modules[0] == "[kernel]" and all(
            name in rest for name in ("vfs_read", "el0_svc", "read", "reading", "main", "_start"))

    assert share(stacks, is_right) == 1
    if source == "kernel":  # The sampled function is a leaf, whose caller perf's own chain leaves out.
        assert share(stacks, lambda stack: stack.names[1:3] == ["read_zero", "vfs_read"]) == 1


def test_annotate_shows_the_loop(guest):
    guest.run("rm -rf /tmp/p; pmcctl record -o /tmp/p --stacks none -e cycles:u -c 50021 -- shares 2")
    listing = guest.run("pmcctl annotate --dir /tmp/p sixty").stdout
    for mnemonic in ("orr", "mul", r"b\.ne"):
        assert re.search(rf"\d+\.\d .* {mnemonic} ", listing), listing


def test_samples_carry_the_virtual_counter(guest):
    hertz = float(re.search(r"timer\(s\) running at ([\d.]+)MHz", guest.kernel_log())[1]) * 1e6
    guest.run("rm -rf /tmp/p; pmcctl record -o /tmp/p --raw /tmp/raw --stacks none --backend kernel "
              "-e cycles:u -- shares 5")
    first, *_, last = (line for line in map(json.loads, guest.read("/tmp/raw").splitlines())
                       if line["type"] == "sample")
    assert (last["tsc"] - first["tsc"]) / hertz == approx((last["time"] - first["time"]) / 1e9, rel=0.001)


def stat(guest, flags, command):
    return guest.run(f"pmcctl stat --format json {flags} -- {command}").json()


def test_counts_pass_32_bits(guest):
    """The cycle counter runs on while the CPU sleeps, and the second event gets a general counter."""
    for event in stat(guest, "-a -e cycles,r11", "sleep 20")["events"]:
        assert event["total"] == approx(20e9, rel=0.01)


def test_every_spelling_counts_what_perf_counts(guest):
    expected = int(guest.run("perf stat -x, -e instructions:u shares 1").stderr.split(",")[0])
    pmu = guest.run("cd /sys/bus/event_source/devices; echo armv8*").stdout.strip()
    spellings = ["instructions:u", "inst_retired:u", "r8:u", f"{pmu}/inst_retired/u", f"{pmu}/event=0x08/u"]
    events = stat(guest, "-e " + ",".join(spellings), "shares 1")["events"]
    assert [event["total"] for event in events] == approx([expected] * len(spellings), rel=0.001)


@pytest.mark.parametrize("event", ["dcache-miss", "l1d_cache_refill", "r3"])
def test_an_event_that_the_cpu_does_not_list_is_missing(guest, event):
    assert guest.run("perf stat -x, -e r3 true").stderr.startswith("0,")
    result = guest.run(f"pmcctl stat --format json -e cycles,{event} -- true")
    assert list(by_name(result.json()["events"])) == ["cycles"]
    assert f"cannot count {event}: the CPU does not list this event" in result.stderr


def test_common_events_have_linuxs_numbers(guest):
    """The emulated CPU counts too few of them, so the table is held to the kernel's header."""
    header = next(guest.kernel.folder.glob("usr/src/*/include/linux/perf/arm_pmuv3.h"), None) or next(
        guest.kernel.folder.glob("usr/src/*/arch/arm64/include/asm/perf_event.h"))
    numbers = {name.lower(): int(number, 16) for name, number in re.findall(
        r"#define ARMV8_(?:PMUV3|SPE|AMU|MTE)_PERFCTR_(\w+)\s+(0x\w+)", header.read_text())}
    ours = re.findall(r'\{(0x\w+), "(\w+)"\}', (ROOT / "daemon/events/arm64_names.cpp").read_text())
    shared = {name: int(number, 16) for number, name in ours if name in numbers}
    assert shared and shared.items() <= numbers.items()
    # The older header has no such names for the events from 0x4000 on.
    unchecked = [int(number, 16) for number, name in ours if name not in numbers]
    assert all(number >= 0x4000 and header.name == "perf_event.h" for number in unchecked)


def test_precise_events_and_branch_records_are_refused(guest):
    for flags, reason in (("-e r11:p", "precise sampling needs"), ("-e cycles --branches", "branch records")):
        refused = guest.run(f"pmcctl record -o /tmp/refused {flags} -- true", check=False)
        assert (refused.status, refused.stderr.count("\n")) == (1, 1) and reason in refused.stderr


def test_selftest_passes(guest):
    # So short a run needs 60,000 samples a second, and the kernel has lowered its limit by now.
    guest.run("sysctl kernel.perf_event_max_sample_rate=100000")
    guest.stop_perfs_throttle()
    trials = guest.run("pmcctl selftest --duration 20ms --format json").json()["trials"]
    passed = {trial["name"] for trial in trials if trial["outcome"] == "passed"}
    assert passed == {"count", "perf", "perf-clock", "kernel", "timer"}, trials


def test_msr_is_refused_in_a_line_and_auto_takes_the_kernels_driver(guest):
    refused = guest.run("pmcd --backend msr --start", check=False)
    assert (refused.status, refused.stderr.count("\n")) == (1, 1)
    assert "no such backend on this architecture" in refused.stderr
    status = guest.run("pmcd -e cycles --start; pmcctl status --format json; pmcctl shutdown >&2").json()
    assert (status["source"], status["backend"]) == ("kmod", "kernel")


@pytest.mark.parametrize("kernel_name", KERNELS)
def test_signed_return_addresses(lab, kernel_name):
    guest = boot(lab, ["signed"], pmu="arm64-pauth", kernel=kernel_name)
    assert "paca" in guest.read("/proc/cpuinfo").decode()
    for flags in ("--source perf", "--source perf --stacks fp", "--backend kernel --stacks fp"):
        stacks, _ = record(guest, f"{flags} -e cycles:u -c 50021", "signed calls 400000")
        assert_known_stacks(stacks, ["main"])
    stacks, in_place = record(guest, "--backend kernel -e cycles:u -c 300007", "signed calls 5000000")
    assert_known_stacks(stacks, ["main"])
    assert in_place > 10
    stacks, _ = record(guest, "--backend kernel -e cycles -c 100003", "signed kernel 15000")
    stacks = [stack for stack in stacks if stack.names[0] == "__arch_clear_user" and "reading" in stack.names]
    assert share(stacks, lambda stack: stack.names[1:3] == ["read_zero", "vfs_read"]) == 1


def test_go_on_two_cpus(lab, tmp_path):
    """With a second CPU the collector runs beside the program, mostly on the system stack."""
    guest = lab.boot(pmu="arm64", kernel="6.12", cpus=2, exact=True)
    as_built.go("calls.go", GOARCH="arm64", CGO_ENABLED="0")(tmp_path / "calls")
    guest.put(tmp_path / "calls", "/tmp/calls")
    guest.run("insmod pmcsample.ko")
    for flags in SOURCES.values():
        stacks, _ = record(guest, f"{flags} -e cycles:u -c 1000003", "/tmp/calls leaf 300")
        as_built.assert_right(as_built.CASES["go"], stacks)
        stacks, _ = record(guest, f"{flags} -e cycles:u -c 1000003", "/tmp/calls allocate 600")
        # Debian 12's Go drops the frame pointer as it goes to the system stack.
        assert_nearly_all(stacks, lambda each: not each.truncated or each.names[-1] == "runtime.systemstack",
                          exceptions=1 / 50)
