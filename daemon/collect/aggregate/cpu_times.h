// SPDX-License-Identifier: GPL-2.0-or-later
// User, kernel and idle time for each CPU, by the kernel's own accounting.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/model/window.h"

namespace pmc::aggregate {

/// The online CPUs' times since boot in the text of /proc/stat, whose unit is `tick`.
std::vector<CpuTime> parse_cpu_times(const std::string& text, Nanos tick);

/// Turns times since boot into times since the last reading.
class CpuClock {
 public:
  /// Reads /proc/stat. The first call returns nothing.
  std::vector<CpuTime> lap();
  std::vector<CpuTime> lap(const std::vector<CpuTime>& since_boot);

 private:
  std::map<std::uint32_t, CpuTime> last_;
};

}  // namespace pmc::aggregate
