// SPDX-License-Identifier: GPL-2.0-or-later
// PMUv3's common events: those that mean the same on every CPU, and that each CPU lists if it has them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace pmc::events::arm64 {

#if defined(__aarch64__)
inline constexpr bool kIsThisMachine = true;
#else
inline constexpr bool kIsThisMachine = false;
#endif

/// Linux names a core's PMU "armv8_pmuv3_0", "armv9_neoverse_n2" and so on.
constexpr bool is_pmu_name(std::string_view name) {
  return name.starts_with("armv8_") || name.starts_with("armv9_");
}

struct CommonEvent {
  std::uint16_t number = 0;
  std::string_view name;  ///< As Linux and perf spell it.
};

std::span<const CommonEvent> common_events();

/// Whether the number is in the ranges that a CPU's PMCEID registers cover.
constexpr bool is_common(std::uint64_t number) {
  return (number & ~std::uint64_t{0x403f}) == 0;
}

/// In either case.
std::optional<std::uint16_t> find_common_event(std::string_view name);
/// Empty if the number has no name.
std::string_view common_name(std::uint64_t number);

}  // namespace pmc::events::arm64
