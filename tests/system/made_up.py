# SPDX-License-Identifier: GPL-2.0-or-later
"""Stores whose every sample is known, written through `pmcctl replay`."""

import json
from dataclasses import dataclass

from product import pmcctl

START = 1_798_000_000 * 10**9
SECOND = 10**9
WAITS = ["running", "other", "lock", "sleep", "disk", "network", "cpu", "throttled"]
CLOCKS = ("cpu-clock", "off-cpu")
CONTAINERS = {"nginx": "front", "php": "front", "mysqld": "back"}  # By process.
ODD_NAMES = [
    "</script><script>document.title='run'</script>",
    "<!--<script>",
    "<img src=x onerror=alert(1)>",
    "a;b c",
    "say \"hi\", \\ and 'bye'",
    "two\nlines\r\t",
    "\x1b[31mred\u202e",
    "=1+2",
    "ends in 12",
    "/* data */",
    "cut \udce2\udc82",
    "\u6f22\u5b57" * 60,
]


@dataclass(frozen=True)
class Code:
    """An instruction in a function of a module."""

    name: str
    module: str = "app"
    start: int = 0
    size: int = 0
    offset: int = 0
    kind: str = "file"
    identity: str = "build-id:0123"
    path: str = ""


@dataclass
class Samples:
    """`stack` is from the outermost caller to the sampled code, as Codes or as "main parse libc.so:read".
    With a `count` of 0, `weight` is a total that no sample stands for."""

    stack: object
    count: int = 1
    weight: int = 1000
    event: str = "cycles"
    process: str = "app"
    truncated: bool = False
    has_stack: bool = True
    wait: str = "running"
    idle_thread: bool = False

    def codes(self):
        if not isinstance(self.stack, str):
            return self.stack
        return [Code(*reversed(word.split(":"))) for word in self.stack.split()]


def place(table, thing):
    return table.setdefault(thing, len(table))


def unit_of(event):
    return "ns" if event in CLOCKS else "count"


def window_lines(number, samples, events, marker, precise, active, length, lost):
    modules, functions, frames, stacks, tasks = {}, {}, {}, {}, {}
    lines, unsampled = [], []
    for each in samples:
        path = []
        for code in each.codes():
            module = place(modules, (code.kind, code.identity, code.module, code.path))
            path.append(
                place(frames, (place(functions, (module, code.start, code.size, code.name)), code.offset))
            )
        line = dict(
            type="sample", sequence=0, tsc=0, time=number * SECOND, cpu=0, mode="user", context="task"
        )
        line["flags"] = WAITS.index(each.wait) << 4 | each.idle_thread << 7
        line.update(event=events.index(each.event), weight=each.weight, frame=path[-1])
        line["task"] = place(tasks, each.process)
        if each.has_stack:
            line["stack"] = place(stacks, (tuple(path[-2::-1]), each.truncated))
        lines += [line] * each.count
        if each.count == 0:
            key = {field: line[field] for field in ("cpu", "event", "mode", "context", "task", "frame")}
            unsampled.append(dict(key, total=each.weight))

    begin = START + number * SECOND
    span = dict(meaning="", period=1000, frequency=0, precise=precise, throttled=0, lost=[lost, 0, 0, 0],
                late=0)
    window = {"type": "window", "samples": len(lines), "from": begin, "monotonic_from": number * SECOND}
    window.update(
        duration=length,
        events=[
            dict(span, name=name, unit=unit_of(name), active=active.get(name, length)) for name in events
        ],
        modules=[dict(kind=k, identity=i, name=n, path=p, unnamed_reason="") for k, i, n, p in modules],
        functions=[dict(module=m, start=s, size=z, name=n, named=True) for m, s, z, n in functions],
        frames=[dict(function=function, offset=offset) for function, offset in frames],
        stacks=[dict(frames=callers, truncated=cut) for callers, cut in stacks],
        tasks=[
            dict(pid=7 + n, tid=7 + n, process=p, thread=p, cgroup="/", container=CONTAINERS.get(p, ""))
            for p, n in tasks.items()
        ],
        markers=[dict(time=begin + SECOND, name=marker, value=1, pid=1, uid=0, trusted=True)]
        if marker
        else [],
        cpu_times=[],
        markers_dropped=0,
        gaps=[],
    )
    return [dict(window, unsampled=unsampled) if unsampled else window, *lines]


def make_store(store, *windows, markers=None, precise=False, scope="the whole machine", active=None,
               events=(), first=0, lengths=None, lost=0):
    """Each window is a list of Samples, and lasts a second. `markers` are by the window that they end,
    and `active` has, by window and event, the active times that are less. `events` need no samples. The run
    begins `first` seconds after START, and `lengths` has the windows that are shorter. Each event
    loses `lost` samples in each window."""
    events = list(dict.fromkeys([*events, *(each.event for window in windows for each in window)]))
    run = dict(type="run", format="pmcsample-raw", version=1, host="example", boot_id="0")
    run.update(started=START + first * SECOND)
    run.update(kernel="6.12", cpu="a CPU", source="kmod", backend="msr", reason="", scope=scope)
    lines = [dict(run, missing=[], notes=[], sees_interrupts=True, sees_preemption=False)]
    for number, samples in enumerate(windows):
        marker, times = (markers or {}).get(number), (active or {}).get(number, {})
        length = (lengths or {}).get(number, SECOND)
        lines += window_lines(first + number, samples, events, marker, precise, times, length, lost)
    stream = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in [*lines, {"type": "end"}])
    # The stream spells bytes that are no UTF-8 as \xNN.
    stream = (
        stream.encode(errors="surrogateescape")
        .decode(errors="backslashreplace")
        .replace("\\xe2\\x82", "\\\\xe2\\\\x82")
    )
    pmcctl("replay", "-", "-o", store, input=stream)
    return store


def calls_store(store):
    """100 samples of cycles, each worth 1000, and 10 of dcache-miss, each worth 7."""
    return make_store(
        store,
        [
            Samples("main parse libc.so:memcpy", 30),
            Samples("main parse", 10),
            Samples("main walk walk walk libc.so:memcpy", 20),
            Samples("main walk", 5),
            Samples("main even odd even odd", 15),
            Samples("walk walk", 12, truncated=True),
            Samples("poll", 8, process="other", has_stack=False),
            Samples("main parse", 10, weight=7, event="dcache-miss"),
        ],
    )


def partial_store(store):
    """30 samples that are worth 1000 each, 10 of an idle CPU, and 70,000 that no sample stands for."""
    idle, missed = (
        Code(f"[{kind}]", f"[{kind}]", kind=kind, identity=kind) for kind in ("idle", "unsampled")
    )
    return make_store(
        store,
        [
            Samples("main work", 30),
            Samples([idle], 10, process="swapper", has_stack=False),
            Samples([missed], 0, 70_000, process="[unsampled]", has_stack=False),
        ],
    )


def odd_store(store):
    """The Nth odd name is a process, a module, a caller, a marker and a function with N samples."""
    samples = [
        Samples([Code("main"), Code(name, name, start=64, identity=f"build-id:ff{number:02}"), Code(name)],
                number + 1, process=name)
        for number, name in enumerate(ODD_NAMES)
    ]
    return make_store(store, samples, markers={0: ODD_NAMES[0]})
