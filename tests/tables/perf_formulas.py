# SPDX-License-Identifier: GPL-2.0-or-later
"""Evaluates the formulas of perf's metrics. Apart from their names, they are Python."""

import re
from collections.abc import Callable

NAME = re.compile(r"(?<![\w.])(#?[A-Za-z_](?:\\.|[\w.@])*)")
KEPT = {"if", "else", "max", "min", "d_ratio", "strcmp_cpuid_str"}


def evaluate(metric: str, formulas: dict[str, str], value_of: Callable[[str], float],
             is_at_least: Callable[[int], bool] = bool) -> float:
    """`value_of` gets an event as EVENT or EVENT>=COUNTER-MASK, or a constant as #NAME."""
    def look_up(name: str) -> float:
        if name in formulas:
            return evaluate(name, formulas, value_of, is_at_least)
        name, _, mask = re.sub(r"^\w+@|@$", "", name).partition(",cmask=")
        return value_of(f"{name}>={int(mask, 0)}" if mask else name)

    def quoted(match: re.Match[str]) -> str:
        return match[1] if match[1] in KEPT else "look_up({!r})".format(match[1].replace("\\", ""))

    names = {"look_up": look_up, "d_ratio": lambda part, whole: part / whole, "strcmp_cpuid_str": is_at_least}
    return float(eval(NAME.sub(quoted, formulas[metric]), names))
