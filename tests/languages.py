# SPDX-License-Identifier: GPL-2.0-or-later
"""What system and lab tests of Python's and Java's frames share. The programs are in runtimes/."""

import json
import subprocess
from collections import namedtuple
from pathlib import Path

import bounds

PROGRAMS = Path(__file__).parent / "runtimes"

Frame = namedtuple("Frame", "name module path line")


class Sample(namedtuple("Sample", "frames truncated time weight")):
    """Its frames run from the sampled one outwards, and are all that the raw stream has."""

    @property
    def interpreted(self):
        return [frame for frame in self.frames if frame.module in ("[python]", "[java]")]

    @property
    def names(self):
        return [frame.name for frame in self.interpreted]


def samples_in(stream):
    samples = []
    for line in map(json.loads, stream.splitlines()):
        if line["type"] == "window":
            window = line
            frames = []
            for frame in window["frames"]:
                function = window["functions"][frame["function"]]
                module = window["modules"][function["module"]]
                frames.append(Frame(function["name"], module["name"], module["path"], frame["offset"]))
        elif line["type"] == "sample":
            stack = window["stacks"][line["stack"]]
            samples.append(Sample([frames[index] for index in [line["frame"], *stack["frames"]]],
                                  stack["truncated"], line["time"], line["weight"]))
    return samples


def line_of(program, comment):
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(" " + comment)]
    return number


def compile_java(folder):
    subprocess.run(["javac", "--release", "11", "-d", folder, *PROGRAMS.glob("*.java")], check=True)
    return folder


def while_running(samples, name):
    """From the first sample below that function to the last, which leaves out the runtime's start and end."""
    inside = [index for index, sample in enumerate(samples) if name in sample.names]
    assert len(inside) >= 200
    return samples[inside[0]:inside[-1] + 1]


def assert_nearly_whole(samples):
    assert sum(sample.truncated for sample in samples) <= 0.02 * len(samples), [
        sample for sample in samples if sample.truncated][:3]


def assert_split(samples, heavy, light, common, allowance=0.02):
    """The allowance is for what a call costs beside its rounds, and for a CPU whose speed wanders."""
    below = [sample.names[:sample.names.index(common)] for sample in samples if common in sample.names]
    callees = [names[-1] for names in below if names]
    assert callees.count(heavy) / len(below) == bounds.share(0.75, len(below), allowance=allowance)
    assert callees.count(light) / len(below) == bounds.share(0.25, len(below), allowance=allowance)
    assert_nearly_whole(while_running(samples, common))


def assert_no_wrong_name(samples, log, name_of):
    """`log` is what a churn program printed. Returns how many samples had a right name, and how many none."""
    runs = [[int(word) for word in line.split()] for line in log.splitlines()]
    right = unnamed = 0
    for sample in samples:
        running = [name_of(number) for number, _, began, ended in runs if began <= sample.time <= ended]
        made = [name for name in sample.names if "made" in name.lower() and "init>" not in name]
        assert made in ([], running), (made, sample.time,
                                       [run for run in runs if name_of(run[0]) in made + running])
        right += bool(made)
        unnamed += bool(running) and "[unknown]" in sample.names
    return right, unnamed
