// SPDX-License-Identifier: GPL-2.0-or-later
// What /proc says of a running process. Reading it can wait on that process's locks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/record.h"

namespace pmc::process {

struct Snapshot {
  struct Thread {
    std::uint32_t tid = 0;
    std::string name;
  };

  std::uint32_t pid = 0;
  std::uint32_t parent = 0;
  /// What changed before `began` is in it; what changed before `ended` may be.
  Nanos began = 0;
  Nanos ended = 0;
  std::vector<Thread> threads;  ///< None if the process is gone.
  std::vector<Mapping> mappings;
  std::string cgroup;
};

Snapshot take_snapshot(std::uint32_t pid);

/// The executable mappings in the text of a `maps` file.
std::vector<Mapping> parse_maps(std::string_view text);

/// Who a process is, as far as the files that it writes for profilers go.
struct Credentials {
  std::uint32_t own_pid = 0;  ///< In its own PID namespace.
  std::uint32_t uid = 0;
  Nanos started = 0;  ///< On CLOCK_BOOTTIME, rounded down to a clock tick.
};
std::optional<Credentials> credentials_of(std::uint32_t pid);

}  // namespace pmc::process
