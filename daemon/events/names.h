// SPDX-License-Identifier: GPL-2.0-or-later
// The event names and presets that mean the same on every machine.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pmc::events {

inline constexpr std::string_view kClockEvent = "cpu-clock";
/// The kernel's timers raise shorter periods to this, and do not say so.
inline constexpr std::uint64_t kShortestClockPeriod = 10'000;
/// The preset of that and off-cpu.
inline constexpr std::string_view kWallPreset = "wall";
inline constexpr std::string_view kLoadLatencyEvent = "mem-loads";

enum class Kind : std::uint8_t {
  hardware,
  clock,            ///< Software; counts nanoseconds.
  software,         ///< The kernel counts it.
  kernel_software,  ///< Software, and only ever happens in kernel mode.
  waits,            ///< Nanoseconds off a CPU.
};

struct PortableEvent {
  std::string_view name;
  std::string_view aliases;  ///< Separated by spaces.
  std::string_view description;
  Kind kind = Kind::hardware;
  std::uint64_t software_config = 0;
  bool precise = false;  ///< It exists only as a precise event.
};

struct Preset {
  std::string_view name;
  std::string_view description;
  std::vector<std::string> events;
};

std::span<const PortableEvent> portable_events();
const std::vector<Preset>& presets();

/// By name or alias, in either case and with `_` for `-`; null if there is none.
const PortableEvent* find_portable(std::string_view name);
const Preset* find_preset(std::string_view name);

/// The PERF_TYPE_HW_CACHE configuration for one of perf's names such as "LLC-load-misses".
std::optional<std::uint64_t> find_cache_event(std::string_view name);

/// The name that reports give an event: "dcache-miss:u" for "L1-dcache-load-misses:u".
std::string reported_name(std::string_view typed);

std::vector<std::string> aliases_of(const PortableEvent& event);

}  // namespace pmc::events
