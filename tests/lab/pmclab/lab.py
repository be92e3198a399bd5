# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts guests with the product in them."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any

from . import arm64_emulator, emulator, kernels, programs, qemu
from .channel import Channel
from .guest import Guest
from .initramfs import Arm64Initramfs, Initramfs
from .kernel import Kernel
from .machine import Machine
from .toolchain import ARM64, X86

# These do not change during a run of the tests, and finding that out takes a moment.
_qemu = cache(qemu.program)
_initramfs = cache(Initramfs)
_arm64_initramfs = cache(Arm64Initramfs)
_product_module = cache(programs.product_module)
_product_programs = cache(programs.product_programs)


def _start(machine: Machine, kernel: Kernel) -> Guest:
    if machine.toolchain == ARM64:
        initramfs = _arm64_initramfs(kernel)
        process, channel = arm64_emulator.start(machine, kernel, initramfs)
        return Guest(machine, kernel, process, channel, initramfs.debian_files)
    process = emulator.start(_qemu(), machine, kernel, _initramfs())
    return Guest(machine, kernel, process, Channel(process.connection), _initramfs().debian_files)


class Lab(ExitStack):
    """A context that finishes its guests at its end, failing if a kernel log is not clean."""

    def __init__(self, only_kernel: str | None = None) -> None:
        super().__init__()
        self._only_kernel = only_kernel

    def boot(self, *, with_module: bool = True, with_programs: bool = True, stock: bool = True,
             watchdog: bool = True, **choices: Any) -> Guest:
        """A fresh guest. The choices are Machine's other fields."""
        machine = Machine(stock=stock, **choices)
        if self._only_kernel and (machine.toolchain == X86 or self._only_kernel in kernels.STABLE_FLAVOURS):
            machine = replace(machine, kernel=self._only_kernel)
        kernel = kernels.get(machine.kernel, machine.toolchain)
        module = _product_module(kernel) if with_module and kernel.runs_product_module else None
        installed = _product_programs(machine.toolchain) if with_programs else []

        guest = _start(machine, kernel)
        self.callback(guest.finish)
        if not machine.exact:
            guest.set_clock(time.time())
        if not watchdog:
            guest.stop_watchdog()
        if module:
            guest.write(module.name, module.read_bytes())
        guest.install(*installed)
        return guest
