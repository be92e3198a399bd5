# SPDX-License-Identifier: GPL-2.0-or-later
"""Branch records and precise samples, from the emulated CPU to the report. The programs say what is right."""

import errno
import subprocess

import bounds
import pytest
from measuring import PROGRAMS, by_name, report
from pmcdevice import abi, guests
from pmcdevice.client import Device, Refused
from pmclab import programs

SOURCES = {"kernel": "--source kmod", "perf": "--source perf"}
EDGES_IN_A_TURN = 34.5
MISS_CYCLES = 20


def boot(lab, program, **choices):
    """Also gives the addresses of the program's symbols."""
    guest = lab.boot(exact=True, **choices)
    file = programs.compile_c([PROGRAMS / f"{program}.c"], ["-no-pie"])
    guest.install(file)
    guest.run("insmod pmcsample.ko")
    guest.stop_perfs_throttle()  # The periods are short, to keep the programs short.
    listing = subprocess.run(["nm", "--defined-only", file], check=True, capture_output=True,
                             text=True).stdout
    return guest, {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}


def rows(guest, flags):
    return report(guest, flags)["events"][0]["rows"]


@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.usual(kernel="6.12", way="kernel")
@pytest.mark.usual(kernel="6.1", way="perf")
def test_the_hottest_edges_are_the_programs_own(lab, kernel, way):
    guest, _ = boot(lab, "edges", kernel=kernel, pmu="intel")
    guest.run(f"pmcctl record {SOURCES[way]} -e branches:u -c 4001 --branches --stacks fp --raw /tmp/raw"
              " -o /var/lib/pmcd -- edges 30000")
    assert report(guest)["backend"] == way
    pairs = {(row["function"], row["target"]): row for row in rows(guest, "--by target --module edges")}
    for pair, in_a_turn, mispredicted in [
        (("hot_caller", "hot_leaf"), 6, 0),
        (("hot_leaf", "hot_caller"), 6, 0),
        (("hot_caller", "hot_caller"), 5, 1 / 5),
        (("warm_caller", "warm_leaf"), 3, 0),
        (("warm_caller", "warm_caller"), 2, 1 / 2),
        (("guessing", "guessing"), 1 / 2, 1),
    ]:
        # A sample lacks 2.5 of a turn's edges. Over 300 samples, these are five standard deviations or more.
        assert pairs[pair]["share"] == pytest.approx(in_a_turn / EDGES_IN_A_TURN, abs=0.01), pair
        assert pairs[pair]["mispredicted_share"] == pytest.approx(mispredicted, abs=0.03), pair
    ranked = rows(guest, "--by branch")
    assert {row["branch"]
            for row in ranked[:2]} == {"hot_caller+0x5 -> hot_leaf+0x0", "hot_leaf+0x0 -> hot_caller+0xa"}
    assert (ranked[2]["from"], ranked[2]["to"]) == ("hot_caller+0xc", "hot_caller+0x5")

    guest.run("pmcctl replay /tmp/raw -o /tmp/again")
    # The two stores may add up the squares behind a share's bounds in different orders.
    assert rows(guest, "--by branch --dir /tmp/again") == [pytest.approx(row, rel=1e-12) for row in ranked]
    assert report(guest, "--by function")["events"][0]["stacks"]["samples"] > 200
    assert max(map(len, guest.run("pmcctl report --by branch").stdout.splitlines())) <= 80


@pytest.mark.thorough
def test_the_daemon_names_branches_into_the_kernel(lab):
    guest, _ = boot(lab, "edges", pmu="intel")
    guest.run(
        "pmcd --stacks none -e cycles -c 20011 -b --start;"
        "dd if=/dev/zero of=/dev/null bs=1 count=10000; pmcctl stop")
    assert guest.run("pmcctl status --format json").json()["backend"] == "kernel"
    pairs = {(row["mode"], row["function"], row["target"])
             for row in rows(guest, "--by mode,target --process dd")}
    assert {mode for mode, _, target in pairs if target.startswith("entry_SYSCALL_64")} >= {"user"}
    assert any(mode == "kernel" and target == "vfs_read" for mode, _, target in pairs)


@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.usual(kernel="6.12", way="kernel")
@pytest.mark.usual(kernel="6.1", way="perf")
def test_the_load_that_waits_leads_with_its_address_and_level(lab, kernel, way):
    guest, symbols = boot(lab, "loads", kernel=kernel, pmu="amd")
    rounds, period = (2400, 48000) if guest.kernel.debug else (800, 16000)  # Its interrupts are longer.
    for name, store in [("ibs-fetch", "/tmp/fetch"), ("ibs-op", "/var/lib/pmcd")]:
        # Copying a stack would take much of so short a period.
        guest.run(f"pmcctl record {SOURCES[way]} -e {name}:u -c {period} --stacks none -o {store}"
                  f" -- loads {rounds}")
        profile = report(guest, f"--dir {store} --by function")
        event = profile["events"][0]
        assert profile["backend"] == way and event["precise"]
        # IBS also counts the end of each of its own interrupts.
        assert 0.97 < event["total"] / (rounds * 25 * 2048) < 1.15
        shares = {row["function"]: row["share"] for row in event["rows"]}
        assert [shares["always_hits"], shares["always_misses"]] == pytest.approx([0.6, 0.2], abs=0.04)
        assert "[kernel]" not in {row["module"] for row in event["rows"]}

    loads = rows(guest, "--memory --function always_*")
    assert [(row["address"], row["level"], row["mean_latency"], row["miss_share"])
            for row in loads] == [("always_misses+0x0", "memory", MISS_CYCLES, 1),
                                  ("always_hits+0x0", "L1", None, 0)]
    sampled = loads[0]["samples"] + loads[1]["samples"]
    assert loads[0]["samples"] / sampled == bounds.share(1 / 4, sampled)
    assert not rows(guest, "--memory --function only_stores")
    for function, array, size in [("always_misses", "large_array", 64 * 2048),
                                  ("always_hits", "small_array", 64)]:
        offsets = [
            int(row["data"], 16) - symbols[array] for row in rows(guest, f"--by data --function {function}")
        ]
        assert len(offsets) > 4 and all(0 <= offset < size for offset in offsets)
    assert "skid" not in guest.run("pmcctl report --by address").stdout


@pytest.mark.parametrize("way", SOURCES)
@pytest.mark.thorough
def test_precise_cycles_adapt_and_outlast_a_flood_and_hotplug(lab, way):
    guest, _ = boot(lab, "loads", pmu="amd")
    guest.run(
        f"pmcd --stacks none {SOURCES[way]} -e cycles:p -F 5000 --start; loads 50; pmcctl mark back;"
        "echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 1;"
        "taskset -c 1 loads 1500; pmcctl stop")
    hottest = rows(guest, "--by address --bucket 1 --module loads")[0]
    samples = report(guest, "--module loads")["events"][0]["samples"]
    assert hottest["address"] == "always_misses+0x0"
    # The model's samples keep a little in step with the loop, as test_model_ibs.py explains.
    assert hottest["share"] == bounds.share(21 / 45, samples, allowance=0.05)
    assert report(guest, "--since mark:back --module loads")["events"][0]["total"] == pytest.approx(
        1500 * 45 * 2048, rel=0.1)
    data = {row["data"] for row in rows(guest, "--by data")}
    assert "[kernel]" in data and all(int(each, 16) < 2**63 for each in data if each.startswith("0x"))
    guest.run("pmcctl shutdown; pmcctl record -a --backend kernel --stacks none -o /tmp/flood"
              " -e ibs-op -c 1 -- loads 5")
    flood = report(guest, "--dir /tmp/flood")["events"][0]
    assert flood["period"] == 512 and flood["throttled_seconds"] > 0


@pytest.mark.parametrize("pmu, lacks, has", [
    ("intel-no-pebs", {
        "-e ibs-op": "IBS",
        "-e cycles:p": "PEBS",
        "-e mem-loads": "PEBS",
        "--branches --backend msr": "--backend kernel"
    }, "--branches"),
    ("amd", {
        "--branches": "LBR",
        "-e stores:p": "ibs-op",
        "-e ibs-op --backend msr": "--backend kernel"
    }, "EVENT:p"),
])
@pytest.mark.usual(pmu="amd")
def test_a_machine_without_the_feature_gets_one_line(lab, pmu, lacks, has):
    guest, _ = boot(lab, "edges", pmu=pmu)
    for flags, word in lacks.items():
        for scope in ("", "-a"):
            refused = guest.run(f"pmcctl record {scope} {flags} -- touch /tmp/ran", check=False)
            assert (refused.status, len(
                refused.stderr.splitlines())) == (1, 1) and word in refused.stderr, refused.stderr
    guest.run("! test -e /tmp/ran")
    features = by_name(guest.run("pmcctl list --format json").json()["features"])
    assert [name for name, feature in features.items() if feature["available"]] == [has]


def test_the_device_keeps_records_to_the_kernels_driver(lab):
    device = Device(guests.boot(lab, pmu="amd"))

    def refusal(event):
        with pytest.raises(Refused) as failure:
            device.configure(event)
        return failure.value.errno, failure.value.reason

    def ibs_event(flags, encoding_flags, pmu="ibs_op", config=0):
        event = device.event("cycles", abi.USER | abi.KERNEL | flags, period=100000)
        perf_type = int(device.guest.run(f"cat /sys/bus/event_source/devices/{pmu}/type").stdout)
        event.encodings[0] = abi.Encoding(abi.VALID | encoding_flags, perf_type, config)
        return event

    for device.backend in ("msr", "timer"):
        for flag in (abi.BRANCHES, abi.PRECISE):
            assert refusal(device.event("cycles", abi.USER | flag,
                                        period=9)) == (errno.EOPNOTSUPP, abi.Reason.NEEDS_DRIVER)
    device.backend = "kernel"
    for event in (ibs_event(0, abi.IBS), ibs_event(0, 0), ibs_event(abi.PRECISE, abi.IBS, "cpu"),
                  ibs_event(abi.PRECISE, abi.IBS, config=1 << 17)):
        assert refusal(event) == (errno.EINVAL, abi.Reason.BAD_ENCODING)
    device.configure(ibs_event(abi.PRECISE, abi.IBS, config=1 << 19))
