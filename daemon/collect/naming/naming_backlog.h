// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/model/basics.h"

namespace pmc::collect {

/// What naming is behind on.
struct NamingBacklog {
  static constexpr std::size_t kMostListed = 10;

  struct File {
    std::string path;
    Nanos waited = 0;
  };
  std::size_t files = 0;        ///< Those whose names were needed a while ago, and have not come.
  std::vector<File> oldest;     ///< Those that have waited longest, in that order.
  std::size_t maps = 0;         ///< Runtimes whose maps have not been read to the end.
  std::uint64_t map_bytes = 0;  ///< What is left to read in them.

  [[nodiscard]] Nanos longest_wait() const { return oldest.empty() ? 0 : oldest.front().waited; }
};

}  // namespace pmc::collect
