# SPDX-License-Identifier: GPL-2.0-or-later
"""The choices that make up a guest, and what they mean to QEMU and Linux."""

import os
from dataclasses import dataclass

from .arm64_cpus import ARM64_CPUS
from .errors import LabError
from .pmus import PMUS
from .toolchain import ARM64, X86, Toolchain

PMU_NAMES = [*PMUS, *ARM64_CPUS]
# Of an exact guest's random numbers. Another seed has its samples fall elsewhere.
SEED = os.environ.get("PMCSAMPLE_SEED", "1")

KERNEL_ARGUMENTS = [
    "console=ttyS0", "loglevel=5", "panic=-1", "oops=panic", "log_buf_len=4M", "printk.devkmsg=on",
    # The model's TSC runs at 1 GHz, and a busy host must not make Linux doubt its timers.
    "tsc_early_khz=1000000", "tsc=reliable", "no_timer_check",
    "cryptomgr.notests",  # This only saves time.
]
# What a guest that is not stock does without. An emulated NMI takes long by the clock, for which perf
# would throttle itself. The last three only save time.
QUIET_ARGUMENTS = ["nmi_watchdog=0", "LAB_PERF_THROTTLE=0", "mitigations=off", "init_on_alloc=0", "audit=0"]
X86_ONLY = ("console=", "tsc", "no_timer_check")


@dataclass(frozen=True)
class Machine:
    kernel: str = "6.12"
    pmu: str = "intel"
    cpus: int = 2
    exact: bool = False
    stock: bool = False  # Debian's own settings.
    kaslr: bool = False
    memory_mib: int = 1024
    append: str = ""  # More for the kernel's command line.

    def __post_init__(self) -> None:
        if self.pmu not in PMU_NAMES:
            raise LabError(f"there is no PMU {self.pmu}: choose from {', '.join(PMU_NAMES)}")
        if not 1 <= self.cpus <= 64:
            raise LabError("a guest has 1 to 64 CPUs")
        if self.cpus % self._threads:
            raise LabError(f"{self.pmu} has two threads in each core: choose an even number of CPUs")

    @property
    def _threads(self) -> int:
        return 2 if self.pmu in PMUS and PMUS[self.pmu].smt else 1

    @property
    def toolchain(self) -> Toolchain:
        return ARM64 if self.pmu in ARM64_CPUS else X86

    @property
    def moves_kernel(self) -> bool:
        return self.kaslr or self.stock

    def _board(self) -> list[str]:
        if self.toolchain == ARM64:
            return ["-machine", "virt,gic-version=3", "-cpu", ARM64_CPUS[self.pmu]]
        return ["-machine", "pc,smm=off,usb=off,vmport=off", "-cpu", f"{PMUS[self.pmu].cpu},check=off"]

    def qemu_arguments(self) -> list[str]:
        arguments = [
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", *self._board(),
            "-smp", f"{self.cpus},threads={self._threads}", "-m", str(self.memory_mib),
            "-rtc", "base=2025-01-01T00:00:00,clock=vm",
            # A snapshot is taken while paused, and should run when restored.
            "-global", "migration.store-global-state=off",
        ]
        if self.exact:
            return arguments + ["-accel", "tcg", "-icount", "shift=0,sleep=off", "-seed", SEED]
        return arguments + ["-accel", "tcg,thread=multi"]

    def kernel_arguments(self) -> str:
        arguments = KERNEL_ARGUMENTS + QUIET_ARGUMENTS * (not self.stock)
        if self.toolchain == ARM64:
            arguments = [word for word in arguments if not word.startswith(X86_ONLY)]
            arguments += ["console=ttyAMA0"] + ["nokaslr"] * (not self.moves_kernel)
        return " ".join(arguments + ["norandmaps"] * self.exact + [self.append])
