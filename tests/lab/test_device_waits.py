# SPDX-License-Identifier: GPL-2.0-or-later
"""The module's samples of time off a CPU, against what programs and the scheduler measure themselves."""

import bisect
import errno
import select
import struct

import bounds
import pytest
from measuring import wait_for
from pmcdevice import abi, guests, waits
from pmcdevice.client import config_bytes, ioctl_request
from pmcdevice.guests import CPU_1, PROGRAMS
from pmcdevice.stacks import FP, IS_32BIT, SP, End, Range
from pmcdevice.waits import MS, WaitDevice, Workload
from pytest import approx

# The scheduler's clock and ours are read at different points of a switch, some microseconds apart.
CLOCKS_DIFFER = 0.02
RING_BUSY = 1
PAUSES = ("29", "34", "73")  # The system calls of i386, x86-64 and arm64.
CAP_SYS_PTRACE = 19
SLEEPER = ["nap", "naps", "measure", "main"]
# Whatever the load does, it stays within this.
CAPPED = ("mkdir -p /sys/fs/cgroup/load; echo +pids >/sys/fs/cgroup/cgroup.subtree_control;"
          "echo 1400 >/sys/fs/cgroup/load/pids.max; echo 0 >/sys/fs/cgroup/load/cgroup.procs;"
          "ulimit -v 400000;")
# Switches, wake-ups, new threads and exits, until end_load().
LOAD = (f"({CAPPED} until test -e /tmp/enough; do device-wait pipe 300 & device-wait naps 20 200 & "
        "device-wait throng 10; wait; done; rm /tmp/enough) >/dev/null &")


def end_load(guest):
    guest.run("touch /tmp/enough; while test -e /tmp/enough; do sleep 0.1; done", timeout=120)


def boot(lab, backend="timer", **machine):
    guest = guests.boot(lab, **machine)
    return WaitDevice(guest, backend), Workload(guest)


@pytest.fixture(scope="module")
def exact_guest(module_lab, kernel):
    return boot(module_lab, kernel=kernel, exact=True, cpus=1)


@pytest.fixture
def exact(exact_guest):
    """A new session, in a guest with one CPU whose instructions take a nanosecond."""
    exact_guest[0].reopen("timer")
    return exact_guest


def errno_of(call, *arguments, **options):
    with pytest.raises(OSError) as failure:
        call(*arguments, **options)
    return failure.value.errno


def of(thread, stacks):
    """The samples of the waits that a thread has measured."""
    return [stack for stack in stacks
            if stack.sample.tid == thread.tid and thread.began < stack.wait.until < thread.ended]


def weight(stacks):
    return sum(stack.sample.weight for stack in stacks)


def ready_weight(stacks):
    return sum(stack.sample.weight * (wait.until - wait.ready) / (wait.until - wait.since)
               for stack in stacks for wait in [stack.wait])


def assert_total(thread, stacks, allowance=CLOCKS_DIFFER):
    own = of(thread, stacks)
    threshold = max(stack.wait.threshold for stack in own)
    assert weight(own) == bounds.total(thread.waiting, threshold, allowance=allowance)


def assert_well_formed(stacks):
    for sample, wait in ((stack.sample, stack.wait) for stack in stacks):
        assert (sample.event, sample.sequence, sample.mode) == (waits.EVENT, 0, abi.Mode.KERNEL)
        assert wait.since <= wait.ready <= wait.until <= sample.time and sample.tid
        assert sample.weight == max(wait.until - wait.since, wait.threshold)


def kernel_names(guest, addresses):
    """Each must lie in one of these functions to be named rightly."""
    listing = guest.run("grep -A1 -F -e ' finish_task_switch' -e ' do_nanosleep' /proc/kallsyms").stdout
    rows = [line.split() for line in listing.splitlines() if line != "--"]
    symbols = sorted((int(row[0], 16), row[2]) for row in rows)
    return [symbols[bisect.bisect(symbols, (address, "~")) - 1][1].split(".")[0] for address in addresses]


def parked(guest, command="device-wait park"):
    pid = int(guest.run(f"{command} >/tmp/parked & echo $!").stdout)
    wait_for(lambda: guest.run(f"sleep 0.05; cat /proc/{pid}/syscall").stdout.split()[0] in PAUSES)
    return pid


def release(guest, *pids):
    """Ends the waits of parked threads, which will have lasted for over 50 ms."""
    guest.run("sleep 0.05;" + "".join(f"kill {pid}; while test -e /proc/{pid}/exe; do sleep 0.01; done;"
                                      for pid in pids))


def long_waits(stacks):
    """By the real clock only a parked thread is sure to wait: a nap can be over before it leaves the CPU."""
    return [stack for stack in stacks if stack.wait.ready - stack.wait.since > 50 * MS]


@pytest.mark.usual(kernel="6.12")
def test_short_waits_a_long_one_and_a_lock_weigh_what_the_program_measured(exact):
    device, work = exact
    device.prepare()
    started = device.set_waits()
    (short,), (long,), lockers = work.run("naps 1000 500"), work.run("naps 1 700000"), work.run("lock 3 100")
    stacks = device.finish()
    assert_well_formed(stacks)
    for thread in [short, long, *lockers]:
        assert_total(thread, stacks)
    assert short.waiting > 500 * MS and len(of(short, stacks)) < 600
    sleep = max(of(long, stacks), key=lambda stack: stack.sample.weight)
    assert sleep.wait.ready - sleep.wait.since == approx(700 * MS, abs=MS)
    assert min(stack.wait.since for stack in stacks) >= started
    stats = device.wait_stats()
    assert (stats.taken, stats.lost, stats.untracked) == (len(stacks), 0, 0)
    assert stats.switches > 2000 and 1000 * stats.taken < stats.handler_ns < 100000 * stats.taken


@pytest.mark.usual(kernel="6.12")
def test_time_on_a_run_queue_agrees_with_schedstat(exact):
    device, work = exact
    device.prepare()
    device.set_waits()
    threads, (sleeper,) = work.run("crowd 3 60000"), work.run("naps 100 2000")
    stacks = device.finish()
    for thread in threads:
        assert_total(thread, stacks)
        # The debug kernel has no schedstat, and these threads wait for nothing else.
        queued = thread.queued if thread.queued >= 0 else thread.waiting
        assert ready_weight(of(thread, stacks)) == bounds.total(queued, MS, allowance=CLOCKS_DIFFER)
        ran = [stack.wait.ran for stack in of(thread, stacks)]
        # The thread has run before it begins to measure.
        assert ran == sorted(ran) and ran[-1] > 0.8 * thread.running
        assert ran[-1] - ran[0] < 1.02 * thread.running
    assert ready_weight(of(sleeper, stacks)) < 0.02 * sleeper.waiting


@pytest.mark.usual(kernel="6.12")
def test_a_flood_raises_the_threshold_and_keeps_the_total(exact):
    device, work = exact
    device.prepare()
    started = device.set_waits(period=10 * MS)
    assert device.set_waits(period=MS) == started
    threads = work.run("dorm 16 600")
    taken = device.finish()
    stacks = [stack for thread in threads for stack in of(thread, taken)]
    assert_well_formed(stacks)
    thresholds = {stack.wait.threshold for stack in stacks}
    assert len(thresholds) > 1 and thresholds <= {MS << doublings for doublings in range(21)}
    assert len(stacks) < 2.5 * (max(t.ended for t in threads) - min(t.began for t in threads)) / MS
    # The threshold can change at each sample, which ends a stretch.
    assert weight(stacks) == bounds.total(sum(thread.waiting for thread in threads), max(thresholds),
                                          len(stacks), CLOCKS_DIFFER)


@pytest.mark.usual(kernel="6.12")
def test_a_sample_has_the_stacks_and_arguments_of_its_wait(exact):
    device, work = exact
    device.prepare()
    device.set_waits()
    (thread,) = work.run("naps 20 2000")
    (plain, *_) = stacks = of(thread, device.finish())
    assert {(stack.kernel_end, stack.end) for stack in stacks} == {(End.WHOLE, None)}
    names = kernel_names(device.guest, plain.kernel)
    assert (plain.kernel[0], names[0]) == (plain.sample.pc, "finish_task_switch") and "do_nanosleep" in names

    device.set_stacks("fp")
    device.set_waits()
    (thread,) = work.run("naps 20 2000")
    stacks = of(thread, device.finish())
    assert len(stacks) == 20
    for stack in stacks:
        # The C library's `syscall` keeps no frame, which hides its caller.
        assert work.names(stack.user[:4]) == ["syscall", *SLEEPER[1:]] and stack.kernel == plain.kernel
        # They are CLOCK_MONOTONIC, and no flags.
        assert (stack.wait.first_argument, stack.wait.second_argument, stack.wait.flags) == (1, 0, 0)


@pytest.mark.usual(kernel="6.12")
def test_an_unknown_process_gets_slices_and_a_known_one_is_walked(exact):
    device, work = exact
    device.prepare()
    device.set_stacks("unwind")
    device.set_waits()
    pid = int(device.guest.run("device-wait naps 1000000 2000 & sleep 0.02; echo $!").stdout)
    sliced = [stack for stack in device.finish() if stack.sample.pid == pid][-1]
    assert work.names([sliced.slice.pc, *struct.unpack_from("Q", sliced.slice.stack)]) == ["syscall", "nap"]
    device.set_ranges(pid, sliced.key, [Range(0x400000, 0x800000)], generation=5)
    device.set_waits()
    device.guest.run("sleep 0.02")
    walked = [stack for stack in device.finish() if stack.sample.pid == pid][-1]
    device.guest.run(f"kill {pid}")
    assert (walked.generation, work.names(walked.user[:4])) == (5, ["syscall", *SLEEPER[1:]])


@pytest.mark.usual(kernel="6.12")
def test_the_table_shows_who_still_waits(exact):
    device, work = exact
    guest = device.guest
    early = parked(guest)
    device.prepare()
    started = device.set_waits()
    device.map_table()
    late, ignored = parked(guest), parked(guest)
    table = device.waiters()
    waiter = table[late][1]
    assert early not in table
    assert (waiter.pid, waiter.ready, waiter.flags) == (late, 0, 0) and waiter.since > started and waiter.ran
    device.call(f"poke-table {table[ignored][0] * waits.WAITER.size + waits.IGNORED_OFFSET} 1")
    device.take_stacks()
    guest.run(f"sleep 0.1; kill {early} {late} {ignored}; sleep 0.1")
    assert not {early, late, ignored} & set(device.waiters())
    stacks = device.finish()
    first = {stack.sample.tid: stack.wait for stack in reversed(stacks)}
    assert (first[early].since, first[late].since) == (started, waiter.since) and ignored not in first
    assert first[early].until - first[early].ready < 10 * MS

    kernel_threads = [stack for stack in stacks if stack.wait.flags & waits.KERNEL_THREAD]
    assert {stack.wait[5:7] for stack in kernel_threads} == {(0, 0)}
    for tid in {stack.sample.tid for stack in kernel_threads}:
        assert guest.read(f"/proc/{tid}/maps") == b""
    device.call("poke-table 3 255")
    assert device.set_waits() > started and max(device.waiters()) < 1 << 24


def assert_reads_parked_thread(device, sp, registers):
    """/proc/PID/syscall ends with the stack pointer and the pc."""
    guest, pid = device.guest, parked(device.guest)
    thread = device.read_thread(pid)
    expected = [int(word, 16) for word in guest.read(f"/proc/{pid}/syscall").split()[-2:]]
    assert [thread.registers[sp], thread.pc, thread.flags] == [*expected, 0]
    assert {n: thread.registers[n] for n in registers} == {n: 0x100 + n for n in registers}
    assert thread.thread_pointer == int(guest.read("/tmp/parked"))
    assert thread.start_stack == int(guest.read(f"/proc/{pid}/stat").split()[27])
    guest.run(f"kill {pid}; sleep 0.1")
    return pid


@pytest.mark.usual(kernel="6.12")
def test_a_sleeping_threads_registers_can_be_read(exact):
    device, _ = exact
    device.prepare()
    device.set_waits(0)
    assert_reads_parked_thread(device, SP, [1, 3, 4, 5, FP, 8, 9, 10, 12, 13, 14, 15])
    device.guest.install_c(PROGRAMS / "park32.c", flags=["-m32", "-nostdlib", "-static"])
    pid = parked(device.guest, "park32")
    narrow = device.read_thread(pid)
    device.guest.run(f"kill {pid}")
    assert (narrow.flags, [narrow.registers[n] - 0x100 for n in range(1, 7)]) == (IS_32BIT, [*range(1, 7)])
    kthreadd = 2
    assert errno_of(device.read_thread, kthreadd) == errno.ENXIO
    assert {errno_of(device.read_thread, tid) for tid in (0, 4000000, 2**32 - 1)} == {errno.ESRCH}


@pytest.mark.usual(kernel="6.12")
def test_bad_arguments_and_calls_out_of_order_are_refused(exact):
    device, _ = exact
    others = [device.wait_stats, device.map_table, lambda: device.read_thread(1)]
    assert {errno_of(call) for call in [device.set_waits, *others]} == {errno.ENODATA}
    device.prepare()
    for bad in [{"flags": 2}, {"reserved": 1}, {"slots": 0}, {"slots": 512}, {"slots": 3000},
                {"slots": 2**23}, {"period": 0}, {"period": 9999}, {"period": 2**39 + 1}]:
        assert errno_of(device.set_waits, **bad) == errno.EINVAL, bad
    # That is 160 MiB, of the guest's 1024.
    assert errno_of(device.set_waits, slots=2**22) == errno.ENOMEM
    assert errno_of(device.ioctl, waits.SET_WAITS) == errno.EFAULT
    assert errno_of(device.ioctl, waits.SET_WAITS, struct.pack("I28x", 24)) == errno.EINVAL
    assert {errno_of(call) for call in others} == {errno.ENODATA}

    assert device.set_waits(0) == 0 and device.wait_stats() == (0, 0, 0, 0, 0)
    assert errno_of(device.set_waits, slots=2048) == errno.EINVAL
    size = device.slots * waits.WAITER.size
    for request in [f"{size - abi.PAGE}", f"{size + abi.PAGE}", f"{size} 1"]:
        assert errno_of(device.call, f"map-table {request}") == errno.EINVAL
    assert errno_of(device.ioctl, waits.WAIT_STATS, struct.pack("II40x", 48, 1)) == errno.EINVAL
    assert errno_of(device.ioctl, waits.READ_THREAD, struct.pack("II", 4, 1)) == errno.EINVAL
    device.set_waits(period=2**39)
    assert errno_of(device.set_stacks, "fp") == errno.EBUSY


@pytest.mark.usual(kernel="6.12")
def test_waits_count_as_sampling_for_poll_and_a_full_ring_loses_them(exact):
    device, work = exact
    device.prepare(ring_bytes=1 << 16)
    device.set_waits()
    work.run("naps 3 2000")
    assert device.try_call("poll 0")[0] == 0
    work.run("naps 1000 2000")
    assert device.try_call("poll 0")[0] & select.POLLIN
    stacks = device.finish()
    stats = device.wait_stats()
    assert stats.lost > 500 and stats.taken == len(stacks) + stats.lost
    work.run("naps 3 2000")
    assert device.wait_stats() == stats and not device.take_stacks()


@pytest.mark.usual(kernel="6.12")
def test_a_full_table_counts_the_untracked_and_recovers(exact):
    device, work = exact
    device.prepare()
    device.set_waits(slots=1024)
    (thread,) = work.run("throng 1200", CAPPED)
    # Each of the threads that are too many is born, arrives and leaves.
    untracked = device.wait_stats().untracked
    assert untracked >= 3 * (1200 - 1024)
    (sleeper,) = work.run("naps 200 500")
    device.set_waits(0, slots=1024)
    stacks = device.take_stacks()
    assert_well_formed(stacks)
    assert_total(sleeper, stacks)
    assert device.wait_stats().untracked == untracked
    # No thread may seem to have waited since long before it was born.
    born = [stack.wait.since for stack in stacks if stack.sample.pid == thread.pid != stack.sample.tid]
    assert min(born) > thread.began


@pytest.mark.parametrize("backend", ["msr", "kernel"])
@pytest.mark.usual(kernel="6.12", backend="msr")
def test_hardware_samples_share_the_rings_in_order_and_few_are_lost(exact, backend):
    """The CPU does little but write the samples of waits."""
    device, work = exact
    device.guest.stop_watchdog()
    device.reopen(backend)
    device.prepare(device.event("instructions", period=50021))
    device.set_stacks("fp")
    device.set_waits()
    device.start()
    (thread,) = work.run("naps 3000 1000")
    device.stop()
    device.set_waits(0)
    stacks, stats = device.take_stacks(), device.stats()
    times = [stack.sample.time for stack in stacks]
    assert times == sorted(times)
    assert_total(thread, [stack for stack in stacks if stack.wait])
    assert len([stack for stack in stacks if not stack.wait]) == stats.stored > 1000
    assert stats.taken - stats.stored == stats.lost[RING_BUSY] <= bounds.most(stats.taken, 0.01)


def test_filters_and_a_cpu_without_a_ring_leave_waits_out(lab):
    device, _ = boot(lab)
    guest = device.guest
    group = int(guest.run("mkdir /sys/fs/cgroup/in; stat -c %i /sys/fs/cgroup/in").stdout)
    device.prepare(cpus=[1], cgroup_id=group)
    device.set_waits()
    inside = "sh -c 'echo 0 >/sys/fs/cgroup/in/cgroup.procs; exec taskset {} device-wait park'"
    wanted = parked(guest, inside.format(2))
    release(guest, wanted, parked(guest, inside.format(1)), parked(guest, "taskset 2 device-wait park"))
    stacks = device.finish()
    assert {(stack.sample.cpu, stack.sample.cgroup_id) for stack in stacks} == {(1, group)}
    assert wanted in {stack.sample.tid for stack in long_waits(stacks)}
    assert device.wait_stats().taken == len(stacks)

    device.reopen()
    chosen, other = parked(guest), parked(guest)
    device.prepare(tgids=[chosen])
    device.set_waits()
    release(guest, chosen, other)
    assert {stack.sample.pid for stack in device.finish()} == {chosen}


def test_lockdown_and_the_right_to_trace_are_obeyed(lab):
    device, _ = boot(lab)
    guest = device.guest
    device.prepare()
    device.set_waits(0)
    assert device.read_thread(1).pc
    device.call(f"forgo {CAP_SYS_PTRACE}")
    assert errno_of(device.read_thread, 1) == errno.EPERM
    device.close()
    device = WaitDevice(guest, "timer", name="capable")
    device.prepare()
    device.set_waits()
    guest.run("echo confidentiality >/sys/kernel/security/lockdown")
    assert errno_of(device.set_waits) == errno_of(device.read_thread, 1) == errno.EPERM
    assert device.set_waits(0) == 0


@pytest.mark.thorough
def test_only_waits_for_a_disk_are_marked_as_io(lab, kernel):
    if kernel == "debug":
        pytest.skip("the debug kernel has no block devices")
    device, work = boot(lab, kernel=kernel)
    device.guest.modprobe("loop")
    device.guest.run("head -c 1048576 /dev/zero >/tmp/disk; losetup /dev/loop0 /tmp/disk")
    device.prepare()
    device.set_waits(period=10000)
    reader = int(device.guest.run("dd if=/dev/loop0 of=/dev/null bs=4k iflag=direct & wait; echo $!").stdout)
    (sleeper,) = work.run("naps 20 2000")
    marked = {stack.sample.tid for stack in device.finish() if stack.wait.flags & waits.IO}
    assert reader in marked and sleeper.tid not in marked


def assert_both_cpus_sample(device, work):
    device.take_stacks()
    device.set_waits()
    pids = [parked(device.guest, f"taskset {mask} device-wait park") for mask in (1, 2)]
    release(device.guest, *pids)
    stacks = [stack for stack in long_waits(device.finish()) if work.names(stack.user[:1]) == ["park"]]
    assert {(stack.sample.cpu, stack.sample.tid) for stack in stacks} == set(enumerate(pids))


@pytest.mark.usual(kernel="6.1")
def test_scribbling_on_the_table_spoils_only_the_figures(lab, kernel):
    device, work = boot(lab, kernel=kernel)
    device.prepare()
    device.set_stacks("fp")
    device.set_waits(period=100000)
    device.map_table()
    device.call("scribble")
    device.guest.run(f"{LOAD} sleep 1")
    end_load(device.guest)
    device.call("rest")
    assert device.wait_stats().untracked
    device.set_waits(0)
    stacks = device.take_stacks()
    assert stacks and all(stack.sample.event == waits.EVENT for stack in stacks)
    assert_both_cpus_sample(device, work)


@pytest.mark.usual(kernel="6.12")
def test_cpus_and_waits_come_and_go_under_load(lab, kernel):
    device, work = boot(lab, kernel=kernel)
    guest = device.guest
    device.prepare()
    device.set_stacks("fp")
    guest.run(LOAD)
    guest.run(f"(until test -e /tmp/settle; do echo 0 >{CPU_1}; echo 1 >{CPU_1}; done; rm /tmp/settle) &")
    for _ in range(4):
        device.set_waits(period=100000)
        guest.run("sleep 0.2")
        assert_well_formed(device.finish())
    guest.run("touch /tmp/settle; while test -e /tmp/settle; do sleep 0.1; done", timeout=120)
    end_load(guest)
    device.set_waits()
    guest.run(f"echo 0 >{CPU_1}; echo 1 >{CPU_1}")
    assert_both_cpus_sample(device, work)


@pytest.mark.thorough
def test_waits_are_sampled_across_suspend(lab, kernel):
    device, work = boot(lab, kernel=kernel)
    device.prepare()
    device.set_stacks("fp")
    device.set_waits()
    device.guest.run(LOAD)
    guests.suspend(device.guest, "core")
    end_load(device.guest)
    assert_well_formed(device.take_stacks())
    assert_both_cpus_sample(device, work)


@pytest.mark.parametrize("rounds", [5, 60])
@pytest.mark.usual(kernel="6.12", rounds=5)
def test_its_owner_is_killed_and_it_is_unloaded_under_load(lab, kernel, rounds):
    device, _ = boot(lab, kernel=kernel)
    guest = device.guest
    config = config_bytes("timer", [device.event("cycles", frequency=997)], ring_bytes=1 << 22)
    requests = ["open", ioctl_request(abi.CONFIGURE, config),
                ioctl_request(waits.SET_WAITS, waits.config_bytes(period=10000)),
                f"map-table {device.slots * waits.WAITER.size}", ioctl_request(abi.START)]
    guest.write("/tmp/serve", "exec device-server /tmp/round " + " ".join(f"'{each}'" for each in requests))
    device.close()
    guest.run(f"{LOAD} for round in $(seq {rounds}); do owner=$(sh /tmp/serve); usleep 50000; kill -9 $owner;"
              "until rmmod pmcsample 2>/dev/null; do usleep 10000; done; insmod pmcsample.ko; done")
    end_load(guest)
    guest.run("rmmod pmcsample")


@pytest.mark.thorough
def test_arm64_weighs_waits_and_reads_threads(lab, kernel):
    guest = lab.boot(kernel=kernel, pmu="arm64", exact=True, cpus=1, with_programs=False)
    guest.install_c(PROGRAMS / "device-server.c")
    guest.run("insmod pmcsample.ko")
    device, work = WaitDevice(guest, "timer"), Workload(guest)
    device.prepare()
    device.set_stacks("fp")
    device.set_waits()
    (thread,) = work.run("naps 300 500")
    stacks = of(thread, device.finish())
    assert_well_formed(stacks)
    assert_total(thread, stacks)
    middle = stacks[len(stacks) // 2]
    assert work.names(middle.user[:4]) == ["syscall", *SLEEPER[1:]] and middle.wait.first_argument == 1
    assert middle.kernel_end == End.WHOLE and "do_nanosleep" in kernel_names(guest, middle.kernel)
    assert_reads_parked_thread(device, 31, [*range(4, 8), *range(9, 31)])
