// SPDX-License-Identifier: GPL-2.0-or-later
// Windows that a report can tell apart, for tests of what a store keeps through a fault.
#pragma once

#include <filesystem>

#include "base/os/file.h"
#include "unit/store/made_up.h"

namespace made_up {

namespace fs = std::filesystem;

inline constexpr store::Limits kNoReserve{.reserve = false};

/// Each window has functions of its own, so a report tells which windows it holds.
inline std::vector<Samples> own_samples(int window, int functions = 3) {
  std::vector<Samples> all;
  all.reserve(functions);
  for (int function = 0; function < functions; ++function) {
    const std::string name = "w" + std::to_string(window) + "_" + std::to_string(function);
    all.push_back({.function = name, .count = static_cast<std::uint64_t>(window) + function + 1});
  }
  return all;
}

inline Window own_window(int number) {
  return window_of(kMidnight + number * kWindow, own_samples(number));
}

inline Sums expected_of(const std::vector<int>& windows) {
  Sums sums;
  for (const int window : windows) {
    for (const Samples& samples : own_samples(window)) sums["app " + samples.function] = samples.count;
  }
  return sums;
}

inline Sums stored_in(const std::string& dir) {
  const query::Profile profile = profile_by(dir, {"function"});
  return profile.rankings.empty() ? Sums() : samples_of(profile);
}

inline std::string bytes_of(const std::string& path) {
  return os::read_file(path).value_or("");
}

}  // namespace made_up
