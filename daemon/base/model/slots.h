// SPDX-License-Identifier: GPL-2.0-or-later
// How some code's issue slots were spent, as a top-down analysis finds it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace pmc {

struct Estimate {
  double value = 0;
  double low = 0;  ///< These two bound its 95% interval.
  double high = 0;
};

/// Level 1, and then the two halves of each of its first four.
enum class SlotPart : std::uint8_t {
  retiring,
  frontend,
  bad_speculation,
  backend,
  smt,
  heavy_operations,
  light_operations,
  fetch_latency,
  fetch_bandwidth,
  mispredicts,
  machine_clears,
  memory,
  core,
};
inline constexpr std::size_t kLevel1Parts = 5;

struct SlotPartName {
  std::string_view name;  ///< Scripts read these: never change one.
  std::string_view label;
};
inline constexpr auto kSlotPartNames = std::to_array<SlotPartName>({
    {"retiring", "slots that did work"},
    {"frontend-bound", "slots lost to the front end"},
    {"bad-speculation", "slots lost to bad speculation"},
    {"backend-bound", "slots lost to memory or the core"},
    {"smt-contention", "slots that the sibling thread took"},
    {"heavy-operations", "complex instructions"},
    {"light-operations", "simple instructions"},
    {"fetch-latency", "waiting for code"},
    {"fetch-bandwidth", "slow decoding"},
    {"mispredicts", "mispredictions"},
    {"machine-clears", "pipeline restarts"},
    {"memory-bound", "waiting for data"},
    {"core-bound", "waiting for results or execution units"},
});

/// A turn clock is an event that repeats the samples of cycles from some events' turns at the counters. So it
/// is in no sum of samples.
inline constexpr std::string_view kTurnClockPrefix = "topdown.turn(";
inline bool is_turn_clock(std::string_view event) {
  return event.starts_with(kTurnClockPrefix);
}

struct SlotSplit {
  /// Nothing for what the CPU does not count, or had too few samples of. The first four are always there.
  std::array<std::optional<Estimate>, kSlotPartNames.size()> parts;

  [[nodiscard]] const std::optional<Estimate>& operator[](SlotPart part) const {
    return parts.at(static_cast<std::size_t>(part));
  }
  std::optional<Estimate>& operator[](SlotPart part) { return parts.at(static_cast<std::size_t>(part)); }

  /// As the above; but a half that is not known may be any part of its whole, and no sibling takes nothing.
  [[nodiscard]] Estimate bounds_of(SlotPart part) const {
    const auto index = static_cast<std::size_t>(part);
    if (index < kLevel1Parts) return parts.at(index).value_or(Estimate());
    const Estimate whole = parts.at((index - kLevel1Parts) / 2).value_or(Estimate());
    return parts.at(index).value_or(Estimate{whole.value / 2, 0, whole.high});
  }
};

}  // namespace pmc
