# SPDX-License-Identifier: GPL-2.0-or-later
"""Stores for the page and its API."""

from made_up import Code, Samples, make_store
from programs import compile_c, functions_named

# It takes a backtracking matcher longer than any test to refuse this name.
SLOW_NAME, SLOW_SEARCH = "a" * 64, "/(a*)*b/"
HOT_LINE = "int hot(void) { return 42; }"


def deploy_store(store):
    """Two seconds, a marker, and two more in which `grows` has doubled, and `fresh` replaced `old`."""
    steady = Samples("main steady", 100)
    before = [steady, Samples("main grows.isra.0", 100), Samples("main less", 200), Samples("main old", 50)]
    after = [steady, Samples("main grows", 200), Samples("main less", 50), Samples("main fresh", 50)]
    return make_store(store, before, before, after, after, markers={1: "deploy"})


def site_second(search=10):
    return [Samples("main accept", 20, process="nginx"), Samples("main render", 30, process="php"),
            Samples("main query search", search, process="mysqld")]


def site_store(store):
    """Three processes in two containers for 20 seconds, a gap of 10, and 20 more. In the last 10, after a
    marker, `search` takes 150 samples a second where it took 10."""
    make_store(store, *[site_second()] * 20)
    later = [site_second()] * 10 + [site_second(150)] * 10
    return make_store(store, *later, markers={9: "deploy"}, first=30)


def service(program, build, stacks=True, **counts):
    """Samples in a program's functions, which main calls."""
    def code(name, start):
        return Code(name, program, start, 16, start, identity=f"build-id:{build}", path=f"/srv/{program}")

    return [Samples([code("main", 16), code(name, 32 + 16 * number)], count, process=program,
                    has_stack=stacks)
            for number, (name, count) in enumerate(counts.items())]


def versions(stacks=True):
    """A second of each of two builds that have different names. Only `decode` differs."""
    return (service("svc-v1", "aa11", stacks, decode=100, encode=200, route=100),
            service("svc-v2", "bb22", decode=400, encode=200, route=100))


def busy_runs():
    """The windows of two runs that use all of a CPU. In the second, `slow` takes three times as long, so the
    rate of `fast` falls, though it does the same work."""
    return [service("app", "aa11", fast=300, slow=300)] * 2, [service("app", "aa11", fast=150, slow=450)] * 4


def slow_store(store):
    return make_store(store, [Samples(f"main {SLOW_NAME}", 5)])


def source_store(store, folder, source=None):
    """Ten samples in hot() of a real program in `folder`, whose debug data has its source in `source`."""
    text = f"{HOT_LINE}\nint main(void) {{ return hot(); }}\n"
    flags = ["-g"] + ([f"-fdebug-prefix-map={folder}={source}"] if source else [])
    program = compile_c(folder, {"hot.c": text}, flags=flags)
    [main], [hot] = functions_named(program, "main"), functions_named(program, "hot")
    return make_store(store, [Samples([main, hot], 10)])
