// SPDX-License-Identifier: GPL-2.0-or-later
// The last minute, second by second, for as long as somebody runs `pmcctl top`.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "store/local/scratch.h"

namespace pmc::pmcd {

/// offer() is for the writing thread, and the rest for the main one.
class LiveStore {
 public:
  /// Keeps it for a while longer, and returns its folder, which the daemon's group can read.
  /// Throws Error.
  std::string renew(gid_t readers);
  void offer(const Run& run, const Window& window);

  /// Removes it if nobody has renewed it, and returns when to call again.
  Nanos tick();

 private:
  std::mutex mutex_;
  std::unique_ptr<store::Scratch> scratch_;
  std::string problem_;
  Nanos expires_ = INT64_MAX;
};

}  // namespace pmc::pmcd
