# SPDX-License-Identifier: GPL-2.0-or-later
"""Our shares in Sphinx and javac agree with those that each language's own profiler finds in the same run."""

import re
import subprocess
from collections import Counter

import bounds
import pytest
from conda import from_conda_forge
from language_runtimes import CONDA_JDKS, CONDA_PYTHONS, DEBIAN, jdk_of, python_of
from languages import PROGRAMS, assert_nearly_whole
from recorded import record

pytestmark = [pytest.mark.thorough, pytest.mark.usefixtures("root")]


def assert_agree(ours, theirs, allowance):
    """Each is a list of stacks. It compares the inclusive shares of the functions that are neither rare nor
    everywhere on either side. Both sides are samples, so their errors add up."""
    assert len(ours) > 2000 and len(theirs) > 1000
    counts = [Counter(name for stack in stacks for name in set(stack)) for stacks in (ours, theirs)]
    shares = {name: (counts[0][name] / len(ours), counts[1][name] / len(theirs))
              for name in counts[0] | counts[1]}
    compared = {name: pair for name, pair in shares.items() if 0.1 < max(pair) and min(pair) < 0.9}
    assert len(compared) >= 20
    for name, (mine, peers) in compared.items():
        mean = (mine + peers) / 2
        error = bounds.DEVIATIONS * (mean * (1 - mean) * (1 / len(ours) + 1 / len(theirs))) ** 0.5
        assert abs(mine - peers) <= error + allowance, (name, mine, peers)
    apart = max(abs(mine - peers) for mine, peers in compared.values())
    print(f"{len(compared)} functions, {100 * apart:.1f} points apart at most")


def write_manual(folder):
    folder.mkdir()
    (folder / "conf.py").write_text("project = 'Manual'\n")
    (folder / "index.rst").write_text("Manual\n======\n\n.. toctree::\n   :glob:\n\n   part*\n")
    for part in range(60):
        (folder / f"part{part}.rst").write_text(f"Part {part}\n=========\n\n" + "".join(
            f".. function:: f{part}_{number}(a, b=1)\n\n   Calls :func:`f0_{number}`, *and* more.\n\n"
            f"   :param a: The first\n\n   .. code:: python\n\n      print(f{part}_{number}(1))\n\n"
            for number in range(60)))
    return folder


def stacks_in_folded(text, frame_pattern):
    stacks = []
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        stacks += int(count) * [[(file.rpartition("/")[2], name.rpartition(".")[2])
                                 for name, file in re.findall(frame_pattern, stack)]]
    return stacks


@pytest.mark.parametrize("package", [DEBIAN, *CONDA_PYTHONS])
def test_sphinx_as_py_spy_sees_it(store, tmp_path, package):
    """py-spy 0.4 reads neither 3.15, which has a sampler of its own, nor a free-threaded build. On 3.14 it
    fails for a third of its samples, or hangs."""
    python = python_of(package, "sphinx")
    sphinx = ["-m", "sphinx", "-q", write_manual(tmp_path / "manual"), tmp_path / "html"]
    if python.minor >= 15:
        peer = [python.program, "-m", "profiling.sampling", "run", "--blocking", "-r", 400, "--collapsed",
                "-o",
                tmp_path / "peer", *sphinx]
    elif python.minor == 14 or python.is_free_threaded:
        peer = [python.program, PROGRAMS / "own_sampler.py", tmp_path / "peer", *sphinx[1:]]
    else:
        peer = [from_conda_forge("py-spy") / "bin/py-spy", "record", "-r", 150, "-f", "raw", "-o",
                tmp_path / "peer",
                "--", python.program, *sphinx]
    samples = record(store, *peer, status=None).samples
    start = ("build.py", "build_main")
    ours = [[(frame.path.rpartition("/")[2], frame.name.rpartition(".")[2]) for frame in sample.interpreted
             if not frame.path.endswith(("_sync_coordinator.py", "own_sampler.py"))]  # Peers hide these.
            for sample in samples]
    assert_nearly_whole([sample for sample, stack in zip(samples, ours) if start in stack])
    text = (tmp_path / "peer").read_text()
    if python.minor >= 15:
        text = re.sub(r"([^;:\n]+):([^;:\n]+):-?\d+", r"\2 (\1:0)", text)
    theirs = stacks_in_folded(text, r"([^; ]+) \(([^:)]+)")
    # The peer samples by the wall clock, and stops the program to do so.
    assert_agree([stack for stack in ours if start in stack], [stack for stack in theirs if start in stack],
                 0.02)


def write_sources(folder):
    folder.mkdir()
    imports = "import java.util.*;\nimport java.util.stream.*;\n"
    for number in range(1200):
        (folder / f"C{number}.java").write_text(f"{imports}class C{number} {{" + "".join(
            f"Map<String, List<Integer>> m{method}(List<String> words) {{ int sum = 0;"
            f" for (String word : words) switch (word) {{"
            f" case \"a\": sum++; break; default: sum += {method}; }}"
            " return words.stream().filter(word -> !word.isEmpty()).collect(Collectors.groupingBy("
            "word -> word.trim(), Collectors.mapping(String::length, Collectors.toList()))); }\n"
            for method in range(6)) + "}")
    return sorted(folder.iterdir())


def shown_by_jfr(names):
    """It hides the JVM's own glue for lambdas."""
    return [name for name in names if not re.search(r"\$\$Lambda|LambdaForm|\$Holder", name)]


@pytest.mark.parametrize("package", [DEBIAN, *CONDA_JDKS])
def test_javac_as_jfr_sees_it(store, tmp_path, package):
    jdk = jdk_of(package)
    (tmp_path / "only.jfc").write_text(
        '<configuration version="2.0"><event name="jdk.ExecutionSample">'
        '<setting name="enabled">true</setting>'
        '<setting name="period">2 ms</setting></event></configuration>')
    flags = [f"-J-XX:StartFlightRecording=settings={tmp_path}/only.jfc,filename={tmp_path}/peer.jfr",
             "-J-XX:FlightRecorderOptions=stackdepth=1024", "-J-XX:+UnlockDiagnosticVMOptions",
             "-J-XX:+DebugNonSafepoints", "-J-Xms1g", "-J-Xmx1g", "-J-XX:+AlwaysPreTouch"]
    samples = record(store, jdk / "javac", *flags, "-d", tmp_path,
                     *write_sources(tmp_path / "sources")).samples
    start = "com.sun.tools.javac.main.JavaCompiler.compile"
    assert_nearly_whole(samples)
    # JFR samples a thread only while it runs Java's own code, or faults there.
    ours = [shown_by_jfr(name.partition("(")[0] for name in sample.names) for sample in samples
            if next((frame.module for frame in sample.frames if frame.module != "[kernel]"), "") == "[java]"]
    with open(tmp_path / "peer.txt", "w") as text:
        subprocess.run([jdk / "jfr", "print", "--stack-depth", "1024", tmp_path / "peer.jfr"], stdout=text,
                       check=True)
    theirs = [shown_by_jfr(re.findall(r"^    (\S+?)\(", event, re.MULTILINE))
              for event in (tmp_path / "peer.txt").read_text().split("jdk.ExecutionSample {")]
    # It also drops the samples whose stacks it cannot walk, which are many in dispatch and in prologues.
    assert_agree([stack for stack in ours if start in stack], [stack for stack in theirs if start in stack],
                 0.03)
