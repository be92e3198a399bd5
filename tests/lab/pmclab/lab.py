# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts guests with the product in them."""

import time
from contextlib import ExitStack
from functools import cache
from typing import Any

from . import emulator, kernels, programs, qemu
from .guest import Guest
from .initramfs import Initramfs
from .machine import Machine

# These do not change during a run of the tests, and finding that out takes a moment.
_qemu = cache(qemu.program)
_initramfs = cache(Initramfs)
_product_module = cache(programs.product_module)
_product_programs = cache(programs.product_programs)


class Lab(ExitStack):
    """A context that finishes its guests at its end, failing if a kernel log is not clean."""

    def __init__(self, only_kernel: str | None = None) -> None:
        super().__init__()
        self._only_kernel = only_kernel

    def boot(self, *, with_module: bool = True, with_programs: bool = True,
             **choices: Any) -> Guest:
        """A fresh guest. The choices are Machine's fields."""
        if self._only_kernel:
            choices["kernel"] = self._only_kernel
        machine = Machine(**choices)
        kernel = kernels.get(machine.kernel)
        module = _product_module(kernel) if with_module else None
        installed = _product_programs() if with_programs else []

        process = emulator.start(_qemu(), machine, kernel, _initramfs())
        guest = Guest(machine, kernel, process, _initramfs().debian_files)
        self.callback(guest.finish)
        if not machine.exact:
            guest.set_clock(time.time())
        if module:
            guest.write(module.name, module.read_bytes())
        guest.install(*installed)
        return guest
