// SPDX-License-Identifier: GPL-2.0-or-later
// Where a live view gets its samples: a small store that somebody keeps up to date.
#pragma once

#include <memory>
#include <string>

#include "collect/sampler/options.h"

namespace pmc::pmcctl {

class LiveSource {
 public:
  struct State {
    std::string dir;
    std::string origin;   ///< Who samples, and how.
    std::string problem;  ///< Why no samples are coming, if none are.
  };

  LiveSource() = default;
  LiveSource(const LiveSource&) = delete;
  LiveSource& operator=(const LiveSource&) = delete;
  virtual ~LiveSource() = default;

  /// What has been sampled up to now will be in the store in a moment. Throws Error.
  virtual State renew() = 0;
};

/// Whether a daemon on that folder answers, and is taking samples.
bool daemon_samples(const std::string& dir);

std::unique_ptr<LiveSource> watch_daemon(const std::string& dir);

/// Starts sampling. Throws Error.
std::unique_ptr<LiveSource> sample_live(const collect::Options& options);

}  // namespace pmc::pmcctl
