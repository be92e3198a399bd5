// SPDX-License-Identifier: GPL-2.0-or-later
// Where `top` gets its windows: from a daemon, or from a sampler of its own.
#pragma once

#include <memory>
#include <string>

#include "collect/sampler/options.h"
#include "store/memory_scan.h"

namespace pmc::pmcctl {

class LiveFeed : NonCopyable {
 public:
  struct State {
    std::string origin;   ///< Who samples, and how.
    std::string problem;  ///< Why no samples are coming, if none are.
  };

  virtual ~LiveFeed() = default;

  /// What has been sampled up to now will be ready in a moment. Throws Error.
  virtual State renew() = 0;
  /// Adds the windows that have become ready since the last call. Throws Error.
  virtual void add_to(store::MemoryScan& scan) = 0;
};

/// Whether a daemon on that folder answers, and is taking samples.
bool daemon_samples(const std::string& dir);

std::unique_ptr<LiveFeed> watch_daemon(const std::string& dir);

/// Starts sampling. Throws Error.
std::unique_ptr<LiveFeed> sample_live(const collect::Options& options);

}  // namespace pmc::pmcctl
