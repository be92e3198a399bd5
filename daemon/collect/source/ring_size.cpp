// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/ring_size.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/os/cpus.h"

namespace pmc::source {

std::size_t sample_ring_bytes(const StackSettings& stacks) {
  constexpr std::size_t kPlain = 512U << 10U;
  constexpr std::size_t kLeastForStacks = 2U << 20U;
  constexpr std::size_t kMostForStacks = 8U << 20U;
  constexpr std::size_t kAllRingsForStacks = 64U << 20U;
  constexpr std::size_t kMostShareOfMemory = 12;
  if (stacks.mode != StackSettings::Mode::unwind) return kPlain;
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::size_t all = std::min(kAllRingsForStacks, memory / kMostShareOfMemory);
  return std::clamp(std::bit_floor(all / os::present_cpus().size()), kLeastForStacks, kMostForStacks);
}

}  // namespace pmc::source
