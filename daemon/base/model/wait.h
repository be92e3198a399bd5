// SPDX-License-Identifier: GPL-2.0-or-later
// Why a thread was off a CPU. Samples of the event off-cpu have that in their `flags`.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace pmc {

inline constexpr std::string_view kOffCpuEvent = "off-cpu";

/// Stored by number, in three bits.
enum class Wait : std::uint8_t {
  none = 0,  ///< The sample is of another event, so its thread was running.
  other = 1,
  lock = 2,
  sleep = 3,
  disk = 4,
  network = 5,
  cpu = 6,        ///< It was ready, and had no CPU.
  throttled = 7,  ///< It was ready, and its cgroup had used up its quota.
};
inline constexpr std::array kWaitNames{"running", "other",   "lock", "sleep",
                                       "disk",    "network", "cpu",  "throttled"};

inline constexpr unsigned kWaitShift = 4;
inline constexpr std::uint8_t kWaitBits = 7U << kWaitShift;
/// The thread is the kernel's, or has hardly run of late and waits for neither a CPU nor a disk.
inline constexpr std::uint8_t kIdleThread = 1U << 7U;

constexpr Wait wait_of(std::uint8_t flags) {
  return static_cast<Wait>((flags & kWaitBits) >> kWaitShift);
}

constexpr std::uint8_t with_wait(std::uint8_t flags, Wait wait) {
  return static_cast<std::uint8_t>((flags & ~kWaitBits) | static_cast<unsigned>(wait) << kWaitShift);
}

/// Whether the thread had work, and the machine held it up. Other waits may be for work to do.
constexpr bool is_stall(Wait wait) {
  return wait == Wait::cpu || wait == Wait::throttled || wait == Wait::disk;
}

}  // namespace pmc
