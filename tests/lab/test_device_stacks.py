# SPDX-License-Identifier: GPL-2.0-or-later
"""The stacks that the module writes, against programs whose stacks are known."""

import bisect
import struct
from collections import Counter

import pytest
from pmcdevice import abi, guests, shapes, stacks
from pmcdevice.shapes import BELOW_MAIN, Shape, name_of
from pmcdevice.stacks import End, Range

BACKENDS = ["msr", "kernel", "timer"]
JIT = Range(0x20000000, 0x20010000)


def deep(depth):
    return ["spin", *["descend"] * depth, "deep", *BELOW_MAIN]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.usual(kernel="6.12", backend="kernel")
def test_both_modes_find_the_callers(lab, kernel, backend):
    device = shapes.open_device(guests.boot(lab, kernel=kernel), backend, "fp")
    with Shape(device, "frames-fp", "deep 5") as shape:
        # The C library keeps no frame pointers, so the chain breaks just below main.
        assert shape.outcomes() == {(*deep(5)[:-2], "GARBAGE")}
    device.reopen()
    shapes.configure(device, "unwind")
    with Shape(device, "frames-static", "deep 100") as shape:
        shape.warm_up(generation=42)
        assert shape.outcomes() == {(*deep(100), "WHOLE")}
        stack = shape.sample(1)[0]
        assert (stack.generation, stack.user[0], stack.kernel_end) == (42, stack.sample.pc, None)


@pytest.mark.parametrize("kernel_name, backend", [("6.1", "msr"), ("6.12", "kernel"), ("6.12", "timer")])
@pytest.mark.usual(backend="msr")
def test_samples_in_the_kernel_have_both_stacks(lab, kernel_name, backend):
    guest = guests.boot(lab, kernel=kernel_name)
    device = shapes.open_device(guest, backend, "unwind", modes=abi.KERNEL, frequency=2003)
    with Shape(device, "frames-static", "syscalls") as shape:
        shape.warm_up()
        taken = shape.sample(200)
    users = Counter((*shape.names(stack), stack.end) for stack in taken)
    expected = ("getppid", "calling", *BELOW_MAIN, End.WHOLE)
    assert users[expected] > 0.9 * len(taken)
    # Interrupts find it anywhere in its loop. No stack may be wrong, even while registers are being saved.
    # While the scheduler changes page tables, an NMI may not read the process's memory.
    cut = {(End.NO_REGISTERS,), ("getppid", End.UNREADABLE), ("calling", End.UNREADABLE)}
    assert set(users) <= {expected, expected[1:], *cut}

    entry = ["do_syscall_64", "entry_SYSCALL_64_after_hwframe"]
    listing = guest.run(f"grep -A1 -w -e {entry[0]} -e {entry[1]} /proc/kallsyms").stdout
    rows = [line.split() for line in listing.splitlines() if line != "--"]
    symbols = sorted((int(row[0], 16), row[2]) for row in rows)
    outermost = [[symbols[bisect.bisect(symbols, (address, "~")) - 1][1] for address in stack.kernel[-2:]]
                 for stack in taken if stack.kernel_end == End.WHOLE]
    assert all(stack.kernel[0] == stack.sample.pc for stack in taken)
    assert len(outermost) > 0.8 * len(taken)
    assert outermost.count(entry) > 0.1 * len(taken)


def test_the_idle_task_has_only_kernel_frames(lab):
    guest = guests.boot(lab)
    device = shapes.open_device(guest, "timer", "unwind", modes=abi.KERNEL)
    device.start()
    guest.run("sleep 0.2")
    device.stop()
    idle = [stack for stack in device.take_stacks() if stack.sample.pid == 0]
    assert {stack.end for stack in idle} == {None}
    assert sum(len(stack.kernel) > 3 and stack.kernel_end == End.WHOLE for stack in idle) > 0.9 * len(idle)


def test_signals_threads_and_generated_code(lab):
    device = shapes.open_device(guests.boot(lab), "msr", "unwind")
    signalled = ["spin", "handler", "__restore_rt", "kill", "signalled", *BELOW_MAIN]
    for arguments, expected in [("signal 0", signalled), ("signal 1", signalled),
                                ("thread", ["spin", "thread_main", "start_thread", "clone3"]),
                                (f"jit {JIT.start}", ["spin", "?", "generating", *BELOW_MAIN])]:
        with Shape(device, "frames-static", arguments) as shape:
            shape.warm_up(JIT)
            assert shape.outcomes() == {(*expected, "WHOLE")}


@pytest.mark.parametrize("mode", ["fp", "unwind"])
@pytest.mark.usual(mode="unwind")
def test_32_bit_programs_go_by_frame_pointer(lab, mode):
    device = shapes.open_device(guests.boot(lab), "msr", mode)
    with Shape(device, "frames-32") as shape:
        if mode == "unwind":
            first = shape.sample()[0]
            assert first.slice.flags == stacks.IS_32BIT
            device.set_ranges(shape.pid, first.key, [shape.code()._replace(table=stacks.FRAME_POINTERS)])
        assert shape.outcomes() == {("inner", "outer", "_start", "WHOLE")}


def test_a_200_kib_stack_is_whole_if_the_depth_allows(lab):
    device = shapes.open_device(guests.boot(lab, exact=True), "msr", "unwind", depth=4096, frequency=199)
    with Shape(device, "frames-static", "deep 810") as shape:
        status = device.guest.read(f"/proc/{shape.pid}/status").decode()
        assert int(status.split("VmStk:")[1].split()[0]) > 200
        shape.warm_up()
        assert shape.outcomes() == {(*deep(810), "WHOLE")}
        device.reopen()
        shapes.configure(device, "unwind")
        shape.warm_up()
        assert shape.outcomes() == {(*deep(810)[:256], "DEPTH")}


def words_named(program, stack):
    """The functions that the words of a slice point into."""
    return [name_of(program, word - 1) for word, in struct.iter_unpack("Q", stack.slice.stack)]


def test_a_process_without_ranges_gets_slices(lab):
    guest = guests.boot(lab, exact=True)  # By the real clock, slices fill the ring while a command starts.
    device = shapes.open_device(guest, "msr", "unwind", ring_bytes=1 << 24)
    with Shape(device, "frames-static", "hollow") as shape:
        stack = shape.sample()[0]
        start_of_stack = int(guest.read(f"/proc/{shape.pid}/stat").split()[27])
    assert (stack.user, stack.generation, stack.slice.pc, stack.slice.flags) == ([], 0, stack.sample.pc, 0)
    assert set(stack.slice.registers) == set(range(16))
    # It passes over the pages that were never touched, and stops short of the environment.
    assert stack.slice.registers[stacks.SP] + len(stack.slice.stack) == start_of_stack
    assert {"hollow", "main", "_start"} <= set(words_named("frames-static", stack))

    device.reopen()
    shapes.configure(device, "unwind", slice_bytes=1024)
    with Shape(device, "frames-static", "deep 100") as shape:
        assert {len(stack.slice.stack) for stack in shape.sample()} == {1024}
        device.reopen()
        shapes.configure(device, "unwind", flags=stacks.NO_SLICES)
        assert shape.outcomes() == {("spin", "UNMAPPED")}


def test_a_walk_that_meets_unknown_code_goes_on_as_a_slice(lab):
    device = shapes.open_device(guests.boot(lab), "msr", "unwind")
    with Shape(device, "frames-static", f"jit {JIT.start}") as shape:
        shape.warm_up(generation=5)
        stack = shape.sample()[0]
    assert (shape.names(stack), stack.generation, stack.slice.flags) == (["spin"], 5, stacks.IS_CALLER)
    assert JIT.start < stack.slice.pc < JIT.end
    # The generated code has pushed just its frame pointer, which spin had saved below the slice.
    assert stack.slice.registers[stacks.FP] == stack.slice.registers[stacks.SP]
    assert words_named("frames-static", stack)[1] == "generating"


@pytest.mark.usual(kernel="6.1")
def test_ranges_do_not_outlive_an_exec_or_serve_another_process(lab, kernel):
    device = shapes.open_device(guests.boot(lab, kernel=kernel, exact=True), "msr", "unwind")
    with Shape(device, "frames-static", "exec") as shape:
        shape.warm_up()
        assert shape.outcomes() == {("spin", "replaced", *BELOW_MAIN, "WHOLE")}
        device.guest.run(f"kill -USR2 {shape.pid}")
        shape.wait(50)
        assert shape.outcomes() == {("SLICE",)}
        start_time, exec_id = shape.sample()[0].key
        device.set_ranges(shape.pid, (start_time - 1, exec_id), [shape.code()])
        assert shape.outcomes() == {("SLICE",)}
        shape.warm_up()
        assert shape.outcomes() == {(*deep(3), "WHOLE")}
        device.drop_ranges(shape.pid)
        assert shape.outcomes() == {("SLICE",)}


@pytest.mark.parametrize("kernel_name, backend", [("6.1", "timer"), ("6.12", "msr")])
@pytest.mark.usual(backend="timer")
def test_garbage_and_loops_cut_the_stack(lab, kernel_name, backend):
    device = shapes.open_device(guests.boot(lab, kernel=kernel_name), backend, "unwind", depth=64)
    for sp in (0, 0x7FFFFFFFEFFC, 0x8000000000000000, 0xFFFFFFFF81000000, 2**64 - 4):
        with Shape(device, "frames-static", f"astray {sp}") as shape:
            assert {len(stack.slice.stack) for stack in shape.sample(3)} == {0}
            shape.warm_up()
            assert shape.outcomes() <= {("spin_on_stack", "UNREADABLE"), ("spin_on_stack", "GARBAGE")}
    for arguments, expected in [("loop", ["spin_in_loop"] * 2 + ["GARBAGE"]),
                                ("signal-loop", ["spin_in_signal_loop"] * 64 + ["DEPTH"])]:
        with Shape(device, "frames-static", arguments) as shape:
            shape.warm_up()
            assert shape.outcomes() == {tuple(expected)}
    device.reopen()
    shapes.configure(device, "fp")
    with Shape(device, "frames-static", "loop") as shape:
        assert shape.outcomes() == {("spin_in_loop", "spin_in_loop", "GARBAGE")}
    with Shape(device, "frames-static", f"astray {0xFFFFFFFF81000000}") as shape:
        assert shape.outcomes() == {("spin_on_stack", "UNREADABLE")}


def test_a_filling_ring_drops_slices_before_samples(lab):
    guest = guests.boot(lab, exact=True)
    device = shapes.open_device(guest, "timer", "unwind", ring_bytes=1 << 18)
    with Shape(device, "frames-static", "deep 200") as shape:
        guest.run(f"taskset -p 2 {shape.pid}")
        device.start()
        shape.wait(100)
        device.stop()
        taken = device.take_stacks()
    ends = [stack.end for stack in taken if stack.sample.pid == shape.pid]
    assert set(ends) == {End.SLICE, End.NO_ROOM} and ends == sorted(ends)
    assert device.stats(1).lost[0] == 0
    counts = device.stack_stats()
    seen = Counter(stack.end for stack in taken)
    assert counts.copied == seen[End.SLICE]
    assert counts.walked == counts.cut == seen[End.NO_ROOM]


def test_values_come_beside_stacks(lab):
    device = stacks.StackDevice(guests.boot(lab))
    device.configure(device.event("cycles", abi.USER, frequency=997),
                     device.event("branches", abi.USER | abi.COUNT_ONLY), flags=abi.WITH_VALUES)
    device.set_stacks("fp")
    device.map()
    with Shape(device, "frames-fp", "deep 1") as shape:
        assert {(*stack.sample.values, shape.names(stack)[3]) for stack in shape.sample()} == {(0, 1, "main")}


@pytest.mark.thorough
def test_stacks_cost_less_than_perfs(lab):
    guest = guests.boot(lab, exact=True)
    device = stacks.StackDevice(guest)
    with Shape(device, "frames-fp", "deep 1") as shape:
        record = f"perf record -q -p {shape.pid} -e cycles:u -c 100000 -o /tmp/perf.data"
        perf = guest.run(f"nmi-cost >/dev/null; {record} -g sleep 0.01; nmi-cost").json()
        shapes.configure(device, "fp", frequency=9973)
        assert shape.outcomes() == {("spin", "descend", "deep", "main", "__libc_start_call_main", "GARBAGE")}
        device.start()
        ours = guest.run("nmi-cost >/dev/null; sleep 0.01; nmi-cost").json()
    print("fp", ours, perf)
    assert min(ours["nmis"], perf["nmis"]) > 50
    assert ours["instructions"] <= 0.55 * perf["instructions"]

    # As outside the lab. Otherwise the stack is so near the top of memory that perf's copy is shorter.
    guest.run("sysctl kernel.randomize_va_space=2")
    device.reopen()
    with Shape(device, "frames-static", "deep 14") as shape:
        record = f"perf record -q -p {shape.pid} -e cycles:u -c 1000000 -o /tmp/perf.data"
        perf = guest.run(f"nmi-cost >/dev/null; {record} --call-graph dwarf sleep 0.01; nmi-cost").json()
        dump = guest.run("perf report -D -i /tmp/perf.data | grep -m1 'PERF_RECORD_SAMPLE('").stdout
        perf_bytes = int(dump.split("[")[1].split("]")[0], 16)
        shapes.configure(device, "unwind", frequency=9973)
        shape.warm_up()
        taken = shape.sample()
        device.start()
        ours = guest.run("nmi-cost >/dev/null; sleep 0.01; nmi-cost").json()
    print("unwind", ours, taken[0].size, perf, perf_bytes)
    assert {(len(stack.user), stack.end) for stack in taken} == {(20, End.WHOLE)}
    assert max(stack.size for stack in taken) <= perf_bytes / 25
