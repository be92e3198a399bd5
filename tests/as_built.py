# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs whose stacks are known by construction, and hard to walk. Both sources are held to them."""

import os
import subprocess
from collections import namedtuple
from pathlib import Path

import bounds

SOURCES = Path(__file__).parent / "workloads/as_built"

# The stacks with the function `inside` must be whole, with `callers` next to each other in
# them. Where `from_leaf` is set, these follow the sampled function at once.
Case = namedtuple("Case", "build arguments inside callers from_leaf", defaults=[False])


def go(source, *flags, compiler="go", **variables):
    def build(output):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GO")}
        subprocess.run([compiler, "build", *flags, "-o", output, SOURCES / source], check=True,
                       env={**environment, "CC": "gcc", **variables})
    return build


def c(source, *flags, compiler="gcc", then="true"):
    def build(output):
        subprocess.run([compiler, "-O2", "-fno-optimize-sibling-calls", SOURCES / "driver.c",
                        SOURCES / source, "-o", output, "-pthread", *flags], check=True)
        subprocess.run(["sh", "-ec", then, output], check=True)
    return build


GO_LEAF = ("leaf", "main.leaf", ["main.middle", "main.main", "runtime.main", "runtime.goexit"], True)
SPLIT_DEBUG = """objcopy --only-keep-debug --compress-debug-sections=zstd $0 $0.debug
    strip $0; objcopy --add-gnu-debuglink=$0.debug $0"""
IN_MAIN = ["work", "middle", "main"]
CASES = {
    "go": Case(go("calls.go"), *GO_LEAF),
    "go-stripped-pie": Case(go("calls.go", "-buildmode=pie", "-ldflags=-s -w"), *GO_LEAF),
    "go-stripped-external": Case(go("calls.go", "-buildmode=pie", "-ldflags=-s -w -linkmode=external"),
                                 *GO_LEAF),
    "go-system-stack": Case(go("calls.go"), "allocate", "runtime.(*mheap).alloc.func1",
                            ["main.allocate", "main.main"]),
    "cgo": Case(go("through_c.go"), "", "leaf", ["main.middle", "main.main"]),
    "frameless": Case(c("by_hand.S", "-fno-omit-frame-pointer"), "main", "frameless", IN_MAIN, True),
    "pushing": Case(c("by_hand.S"), "main", "pushing", IN_MAIN, True),
    "coroutine": Case(c("by_hand.S"), "coroutine", "frameless", ["work", "middle", "in_coroutine"], True),
    "gmp": Case(c("in_libraries.c", "-DGMP", "-lgmp"), "main", "", IN_MAIN),
    "openssl": Case(c("in_libraries.c", "-DOPENSSL", "-lcrypto"), "main", "", IN_MAIN),
    "musl": Case(c("in_libraries.c", "-static", compiler="musl-gcc"), "main", "", IN_MAIN),
    "musl-thread": Case(c("in_libraries.c", compiler="musl-gcc"), "thread", "",
                        ["work", "middle", "in_thread"]),
    "zstd": Case(c("in_libraries.c", "-g", "-fno-asynchronous-unwind-tables", then=SPLIT_DEBUG), "main", "",
                 IN_MAIN),
    "trampoline": Case(c("trampolines.c"), "main", "leaf", IN_MAIN),
    "buffered-trampoline": Case(c("trampolines.c", "-DBUFFERED"), "main", "leaf", IN_MAIN),
}


def assert_right(case, stacks):
    """A stack may be cut once in a hundred times, but none is whole and wrong."""
    if case.inside:
        stacks = [stack for stack in stacks if case.inside in stack.names]
    else:  # From the first that is known to be at work to the last, but for the reading of the clock.
        working = [index for index, stack in enumerate(stacks) if "work" in stack.names]
        stacks = [stack for stack in stacks[working[0]:working[-1]]
                  if "clock" not in stack.names and stack.names[0] not in ("middle", "clock@plt")]
    # Go's own goroutines make a few small objects, whose memory comes by the same way.
    stacks = [stack for stack in stacks
              if stack.mode == "user" and "runtime.(*mcentral).grow" not in stack.names]
    assert len(stacks) >= 50

    def has_callers(stack):
        names = [name.removesuffix(".abi0") for name in stack.names]
        places = [names.index(case.inside) + 1] if case.from_leaf else range(len(names))
        return any(names[at:at + len(case.callers)] == case.callers for at in places)

    assert [stack for stack in stacks if not stack.truncated and not has_callers(stack)] == []
    cut = [stack for stack in stacks if stack.truncated]
    assert len(cut) <= bounds.most(len(stacks), 1 / 100), cut
