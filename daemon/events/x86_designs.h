// SPDX-License-Identifier: GPL-2.0-or-later
// The x86 core designs whose events are known, and those events.
#pragma once

#include <cstdint>
#include <string_view>

#include "events/x86.h"

namespace pmc::events::x86 {

/// A bit each, so that the tables can name sets. A design stands for its successors until one
/// changes an event that we use.
using Designs = std::uint32_t;
inline constexpr Designs kOtherIntel = 1U << 0U;
inline constexpr Designs kHaswell = 1U << 1U;
inline constexpr Designs kBroadwell = 1U << 2U;
inline constexpr Designs kSkylake = 1U << 3U;
inline constexpr Designs kSunnyCove = 1U << 4U;
inline constexpr Designs kGoldenCove = 1U << 5U;
inline constexpr Designs kLionCove = 1U << 6U;
inline constexpr Designs kGracemont = 1U << 7U;
inline constexpr Designs kCrestmont = 1U << 8U;
inline constexpr Designs kSkymont = 1U << 9U;
inline constexpr Designs kDarkmont = 1U << 10U;
inline constexpr Designs kOtherAmd = 1U << 11U;
inline constexpr Designs kZen1 = 1U << 12U;
inline constexpr Designs kZen2 = 1U << 13U;
inline constexpr Designs kZen3 = 1U << 14U;
inline constexpr Designs kZen4 = 1U << 15U;
inline constexpr Designs kZen5 = 1U << 16U;
inline constexpr Designs kOtherVendor = 1U << 17U;

/// Every design from `first` to `last`, in the order above.
constexpr Designs from_to(Designs first, Designs last) {
  return (last << 1U) - first;
}

inline constexpr Designs kBigCores = from_to(kHaswell, kLionCove);
inline constexpr Designs kAtoms = from_to(kGracemont, kDarkmont);
inline constexpr Designs kIntel = from_to(kOtherIntel, kDarkmont);
inline constexpr Designs kZen = from_to(kZen1, kZen5);
inline constexpr Designs kAmd = kOtherAmd | kZen;

/// An event select register's value.
constexpr std::uint64_t select(std::uint64_t event, std::uint64_t unit_mask, std::uint64_t counter_mask = 0) {
  return (event & 0xffU) | (event >> 8U) << 32U | unit_mask << 8U | counter_mask << 24U;
}

struct TableEvent {
  std::string_view name;
  Designs designs;
  std::uint64_t select;
  std::string_view meaning;
};

Designs design_of(const Description& machine, std::uint8_t core_type);

/// Empty for the `other` designs.
std::string_view design_name(Designs design);

/// Null if the design has no such event.
const TableEvent* find_table_event(Designs design, std::string_view name);

}  // namespace pmc::events::x86
