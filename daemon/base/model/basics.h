// SPDX-License-Identifier: GPL-2.0-or-later
// The vocabulary that records and windows share.
#pragma once

#include <array>
#include <cstdint>

namespace pmc {

/// A base for classes that own something, or that others point into. They can be neither copied nor moved.
class NonCopyable {
 public:
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;

 protected:
  NonCopyable() = default;
  ~NonCopyable() = default;
};

/// A duration, or a time on CLOCK_MONOTONIC.
using Nanos = std::int64_t;
/// Nanoseconds since 1970 in UTC.
using WallTime = std::int64_t;

inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kMinute = 60 * kSecond;
inline constexpr Nanos kHour = 60 * kMinute;
inline constexpr Nanos kDay = 24 * kHour;

/// `time` rounded down to a multiple of `unit`, also before 1970.
inline WallTime round_down(WallTime time, Nanos unit) {
  return time - (time % unit + unit) % unit;
}

// The numbers of the enumerations below are stored: add to them, never renumber.

enum class Mode : std::uint8_t { user = 0, kernel = 1, guest = 2 };
inline constexpr std::array kModeNames{"user", "kernel", "guest"};

/// What the CPU was running. The perf source cannot see interrupts, so its kernel samples are `unknown`.
enum class Context : std::uint8_t { unknown = 0, task = 1, softirq = 2, hardirq = 3, idle = 4 };
inline constexpr std::array kContextNames{"unknown", "task", "softirq", "hardirq", "idle"};

/// Bits of a sample's `flags`. The upper four are in wait.h.
inline constexpr std::uint8_t kInterruptsOff = 1U << 0U;
inline constexpr std::uint8_t kPreemptionOff = 1U << 1U;
/// A runtime was at work for the innermost interpreted frame of the stack, which reports charge.
inline constexpr std::uint8_t kInPlumbing = 1U << 2U;

enum class Unit : std::uint8_t { count = 0, nanoseconds = 1 };

}  // namespace pmc
