# SPDX-License-Identifier: GPL-2.0-or-later
"""Tells a healthy kernel log from one with warnings."""

import re
from dataclasses import dataclass

CRITICAL = 2
TROUBLE = re.compile("|".join([
    r"WARNING:", r"\bBUG\b", r"\bOops\b", r"Call [Tt]race:", r"general protection fault,",
    r"NMI received for unknown reason", r"unchecked MSR access", r"detected (expedited )?stall",
    r"soft lockup", r"hard LOCKUP", r"blocked for more than", r"UBSAN:", r"KASAN:",
    r"suspected memory leak", r"irq loop stuck", r"Out of memory:",
]))
# A stock kernel says this of the emulated CPUs, which lack the microcode for some mitigations.
HARMLESS = "^(RETBleed|Speculative Return Stack Overflow): WARNING: "


@dataclass(frozen=True)
class Record:
    priority: int  # The facility times 8, plus the level. The kernel's facility is 0.
    text: str

    def is_trouble(self) -> bool:
        return self.priority <= CRITICAL or TROUBLE.search(self.text) is not None


class KernelLog:
    def __init__(self) -> None:
        self._records: list[Record] = []
        self._checked = 0
        self._next_number = 0
        self._expected = [HARMLESS]

    def add(self, raw: bytes) -> None:
        """Takes one record as /dev/kmsg gives it."""
        fields, _, text = raw.decode(errors="replace").partition(";")
        priority, number = map(int, fields.split(",")[:2])
        if number != self._next_number:
            self._records.append(Record(CRITICAL, "(the log overflowed, and records were lost)"))
        self._next_number = number + 1
        self._records.append(Record(priority, text.partition("\n")[0]))

    def text(self) -> str:
        return "".join(f"{record.text}\n" for record in self._records)

    def expect(self, pattern: str) -> None:
        self._expected.append(pattern)

    def take_trouble(self) -> str:
        """The log from the first unexpected warning since the last call, or nothing."""
        records, self._checked = self._records[self._checked:], len(self._records)
        for index, record in enumerate(records):
            if record.is_trouble() and not any(re.search(p, record.text) for p in self._expected):
                return "\n".join(record.text for record in records[index:index + 120])
        return ""
