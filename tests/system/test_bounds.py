# SPDX-License-Identifier: GPL-2.0-or-later
"""The tests' own bounds, against exact arithmetic and a simulated sampler."""

import math
import random
from fractions import Fraction

import bounds
import pytest


@pytest.mark.parametrize("trials, chance", [(60, Fraction(1, 8)), (300, Fraction(1, 500))])
def test_most_is_the_binomial_quantile(trials, chance):
    def chance_of_more_than(limit):
        return sum(math.comb(trials, times) * chance**times * (1 - chance)**(trials - times)
                   for times in range(limit + 1, trials + 1))

    limit = bounds.most(trials, float(chance))
    assert chance_of_more_than(limit) <= bounds.FALSE_ALARM / 2 < chance_of_more_than(limit - 1)


@pytest.mark.parametrize("period", [0.1, 0.4, 2])
def test_a_simulated_sampler_stays_within_the_bounds_and_a_biased_one_does_not(period):
    """Each of 1000 rounds takes one unit of time, the first 0.6 of it in the code of interest."""
    dice, rounds = random.Random(1), 1000
    for _ in range(20):
        now, inside, weights = 0, 0, []
        while now < rounds:
            weights.append(period * dice.uniform(0.5, 1.5))
            now += weights[-1]
            inside += weights[-1] * (now % 1 < 0.6)
        share = bounds.share(0.6, len(weights), rounds)
        assert inside == bounds.total(0.6 * rounds, period, rounds)
        assert inside / now == share and 0.6 * inside / now != share
        assert now / len(weights) == bounds.mean_period(period, len(weights)) != 1.1 * period


def test_a_bound_that_says_little_is_refused():
    with pytest.raises(AssertionError, match="take more samples"):
        bounds.share(0.2, 85)
