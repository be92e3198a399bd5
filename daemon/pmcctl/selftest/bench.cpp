// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/selftest/bench.h"

#include <algorithm>

#include "base/os/clock.h"
#include "events/affinity.h"
#include "pmcctl/selftest/workloads.h"

namespace pmc::selftest {

Bench::Bench(unsigned cpu, Nanos duration) : cpu_(cpu), duration_(duration), tenth_(1000) {
  Nanos taken = run();
  while (taken < duration / 10) {
    tenth_ *= 2;
    taken = run();
  }
  const double scale = static_cast<double>(duration) / static_cast<double>(taken);
  tenth_ = std::max<std::uint64_t>(1000, static_cast<std::uint64_t>(static_cast<double>(tenth_) * scale));
}

Nanos Bench::run() const {
  const events::ScopedAffinity affinity({cpu_});
  const Nanos before = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (std::size_t i = 0; i < kTenths.size(); ++i) loops().at(i).run(kTenths.at(i) * tenth_, words_.data());
  return os::read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
}

Check near(std::string name, double measured, double expected, double tolerance) {
  return {std::move(name), measured, expected * (1 - tolerance), expected * (1 + tolerance)};
}

}  // namespace pmc::selftest
