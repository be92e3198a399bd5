// SPDX-License-Identifier: GPL-2.0-or-later
#include <bit>

#include "events/probe.h"

namespace pmc::events {
namespace {

/// General counters in the low half, and fixed ones in the high half.
using CounterSet = std::uint64_t;
constexpr unsigned kFirstFixed = 32;
constexpr std::uint32_t kEvenCounters = 0x55555555;

/// For each counter, the set of the event that has it.
using Holders = std::array<CounterSet, 64>;

/// Gives an event one counter from its set, moving earlier events aside where that helps.
// NOLINTNEXTLINE(misc-no-recursion): once for each counter
bool assign_counter(CounterSet allowed, Holders& holders, CounterSet& visited) {
  while ((allowed & ~visited) != 0) {
    const int counter = std::countr_zero(allowed & ~visited);
    visited |= CounterSet{1} << counter;
    if (holders.at(counter) == 0 || assign_counter(holders.at(counter), holders, visited)) {
      holders.at(counter) = allowed;
      return true;
    }
  }
  return false;
}

class CounterProbe : public Probe {
 public:
  explicit CounterProbe(const std::array<Counters, kCoreTypes>& cores) : cores_(cores) {}

  int try_open(const Event& /*event*/, const Encoding& /*encoding*/) override { return 0; }

  bool fit(const std::vector<Encoding>& encodings) override {
    Counters left = cores_.at(encodings.front().core_type);
    // Only AMD pairs counters, and there any counter counts anything: no choice of pair is worse.
    for (const Encoding& encoding : encodings) {
      if (!encoding.paired) continue;
      const std::uint32_t pairs = left.general & left.general >> 1U & kEvenCounters;
      if (pairs == 0) return false;
      left.general &= ~(3U << std::countr_zero(pairs));
    }
    Holders holders{};
    for (const Encoding& encoding : encodings) {
      const CounterSet fixed = encoding.fixed_counter < 0 ? 0 : left.fixed & 1U << encoding.fixed_counter;
      const CounterSet allowed = (encoding.general_counters & left.general) | fixed << kFirstFixed;
      CounterSet visited = 0;
      if (!encoding.paired && !assign_counter(allowed, holders, visited)) return false;
    }
    return true;
  }

 private:
  std::array<Counters, kCoreTypes> cores_;
};

}  // namespace

std::unique_ptr<Probe> make_counter_probe(const std::array<Counters, kCoreTypes>& cores) {
  return std::make_unique<CounterProbe>(cores);
}

}  // namespace pmc::events
