# SPDX-License-Identifier: GPL-2.0-or-later
"""Bounds for figures that come from samples, as in `assert found == bounds.share(0.6, samples)`.

A right figure falls outside its bound with a chance of FALSE_ALARM at most. An `allowance` widens a bound for
a systematic effect, which the caller names. A bound that would admit half of the expected figure is refused:
its test must take more samples."""

import math
from dataclasses import dataclass
from statistics import NormalDist

FALSE_ALARM = 1e-6
DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_ALARM / 2)
# The allowance between cpu-clock and the scheduler's CPU time. Only the clock runs while a hypervisor has the
# CPU, and a task's CPU time includes the interrupts that it suffers. The two are usually 1% apart.
CLOCKS_DIFFER = 0.05
MS = 1_000_000
# The allowance for a hypervisor that stops the CPU unseen. That passes for CPU time, but brings one sample.
UNSEEN_PAUSE = 20 * MS


@dataclass(frozen=True, eq=False)
class Between:
    """Equals every figure from `low` to `high`."""

    low: float
    high: float

    def __eq__(self, figure: object) -> bool:
        return isinstance(figure, int | float) and self.low <= figure <= self.high

    def __truediv__(self, other: "Between") -> "Between":
        return Between(self.low / other.high, self.high / other.low)


def _around(expected: float, margin: float) -> Between:
    assert margin < expected / 2, f"{expected:.4g} give or take {margin:.4g} says little: take more samples"
    return Between(expected - margin, expected + margin)


def most(trials: int, chance: float) -> int:
    """The most times that something with this chance happens in so many independent trials."""
    def probability(times: int) -> float:
        ways = math.lgamma(trials + 1) - math.lgamma(times + 1) - math.lgamma(trials - times + 1)
        return math.exp(ways + times * math.log(chance) + (trials - times) * math.log1p(-chance))

    tail = 0.0
    for times in range(trials, 0, -1):
        tail += probability(times)
        if tail > FALSE_ALARM / 2:
            return times
    return 0


def edge_error(stretches: float) -> float:
    """By how many periods the total is off, for code that runs in so many unbroken stretches.

    A stretch gains the part of a period that had passed before it, and loses the part that is left at its
    end. That is 1.5 periods at most, and has a variance of 1/4 at most, with jitter or without."""
    return min(1.5 * stretches, DEVIATIONS * math.sqrt(stretches / 4))


def total(expected: float, period: float, stretches: float = 1, allowance: float = 0) -> Between:
    """The sum of the weights in code that causes `expected` events. The allowance is a part of those."""
    return _around(expected, period * edge_error(stretches) + allowance * expected)


def cpu_time(nanoseconds: float, frequency: float, tasks: int = 1) -> Between:
    """The total of cpu-clock. On a busy machine, a task loses its CPU up to once a millisecond."""
    bound = total(nanoseconds, 1e9 / frequency, tasks + nanoseconds / MS, CLOCKS_DIFFER)
    return Between(bound.low - UNSEEN_PAUSE, bound.high)


def share(expected: float, samples: float, stretches: float = math.inf, allowance: float = 0) -> Between:
    """The share of some code among so many samples. It is binomial, and closer if the code runs in few
    stretches. The allowance is a share too."""
    count = round(samples)
    binomial = max(most(count, expected) / count - expected, most(count, 1 - expected) / count - 1 + expected)
    return _around(expected, min(binomial, edge_error(stretches) / samples) + allowance)


def mean_period(period: float, samples: int, allowance: float = 0) -> Between:
    """The mean of the module's periods, each of which is drawn evenly from 0.5 to 1.5 times `period`."""
    return _around(period, period * (DEVIATIONS / math.sqrt(12 * samples) + allowance))
