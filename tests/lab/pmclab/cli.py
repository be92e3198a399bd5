# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of scripts/lab."""

import argparse
import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from typing import BinaryIO

from . import arm64_programs, debian, host, kernels, qemu
from .errors import LabError
from .guest import DEFAULT_SECONDS, Sink
from .initramfs import Arm64Initramfs, Initramfs
from .lab import Lab
from .machine import PMU_NAMES, Machine
from .paths import ROOT
from .toolchain import ARM64

LAB_FAILED = 125


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/lab", usage="%(prog)s [OPTION]... -- COMMAND...", allow_abbrev=False,
        description="Runs COMMAND as root in a guest with an emulated PMU. See docs/internals/lab.md.",
        epilog=f"The exit status is COMMAND's, or {LAB_FAILED} after a kernel warning, a hang or "
               "any other failure of the lab.")
    add = parser.add_argument
    add("--kernel", choices=kernels.NAMES, default=Machine.kernel, help="default: %(default)s")
    add("--pmu", choices=PMU_NAMES, default=Machine.pmu, metavar="PMU",
        help="%(choices)s; default: %(default)s")
    add("--cpus", type=int, default=Machine.cpus, metavar="N", help="default: %(default)s")
    add("--exact", action="store_true", help="count instructions repeatably")
    add("--stock", action="store_true",
        help="keep Debian's settings: the NMI watchdog, perf's throttle, mitigations and KASLR")
    add("--share", type=Path, metavar="DIR", help="copy DIR's files to /share")
    add("--program", type=Path, action="append", default=[], metavar="FILE",
        help="put a program on the guest's PATH")
    add("--modprobe", action="append", default=[], metavar="NAME",
        help="load one of the kernel's own modules")
    add("--append", default="", metavar="TEXT", help="add to the kernel's command line")
    add("--kaslr", action="store_true", help="load the kernel at a random address")
    add("--memory", dest="memory_mib", type=int, default=Machine.memory_mib, metavar="MIB",
        help="default: %(default)s")
    add("--timeout", type=float, default=DEFAULT_SECONDS, metavar="SECONDS",
        help="how long COMMAND may take before it counts as a hang; default: %(default)g")
    add("--no-module", action="store_true", help="leave out pmcsample.ko")
    add("--no-programs", action="store_true", help="leave out pmcd and pmcctl")
    add("--prepare", action="store_true", help="only fetch and build what a guest needs")
    add("--headers", action="store_true", help="only print the kernel's header folder, for KDIR")
    add("command", nargs="*", metavar="COMMAND", help=argparse.SUPPRESS)
    return parser


def _sink(stream: BinaryIO) -> Sink:
    def write(data: bytes) -> None:
        stream.write(data)
        stream.flush()
    return write


def _run(options: argparse.Namespace) -> int:
    with Lab() as lab:
        choices = {field.name: getattr(options, field.name) for field in fields(Machine)}
        guest = lab.boot(with_module=not options.no_module, with_programs=not options.no_programs,
                         **choices)
        if options.share:
            guest.put(options.share, "/share")
        guest.install(*options.program)
        for name in options.modprobe:
            guest.modprobe(name)
        status = guest.stream(options.command, _sink(sys.stdout.buffer), _sink(sys.stderr.buffer),
                              timeout=options.timeout)
    return status


def _act(options: argparse.Namespace) -> int:
    if not debian.is_host():
        raise LabError("the lab is built from Debian 12's packages for x86-64; run it there")
    groups = ["build", "lab"] + ["debug-kernel"] * (options.kernel == "debug")
    if subprocess.run([ROOT / "scripts/install-packages", *groups], stdout=sys.stderr).returncode != 0:
        raise LabError("the packages that the lab needs could not be installed")
    toolchain = Machine(pmu=options.pmu).toolchain
    if options.headers:
        print(kernels.get(options.kernel, toolchain).headers)
    elif options.prepare and toolchain == ARM64:
        Arm64Initramfs(kernels.get(options.kernel, toolchain)).archive()
        if not options.no_programs:
            arm64_programs.build()
    elif options.prepare:
        qemu.program()
        qemu.firmware_folders()
        kernels.get(options.kernel)
        Initramfs().archive()
    else:
        return _run(options)
    return 0


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if not (options.command or options.prepare or options.headers):
        parser.error("name a command to run, such as: -- perf stat true")
    if options.share and not options.share.is_dir():
        parser.error(f"--share: {options.share} is not a folder")
    try:
        return _act(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 128 + signal.SIGPIPE
    except (LabError, OSError) as error:
        host.say(str(error))
        return LAB_FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
