// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/clock.h"

#include "unit/catch.h"

namespace pmc::os {

TEST_CASE("a lagging coarse clock never dates a file before it was written") {
  // Linux moves that clock at a tick, by whole ticks, and the two need not be in step.
  const Nanos lag = GENERATE(Nanos{0}, tick_length() / 2, tick_length() * 7 / 4);
  const Nanos written = monotonic_now();
  const WallTime stamp = wall_now() - lag;
  CHECK(written_by({stamp / kSecond, stamp % kSecond}) >= written);
}

}  // namespace pmc::os
