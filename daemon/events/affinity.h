// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sched.h>

#include <vector>

#include "base/model/basics.h"

namespace pmc::events {

/// Keeps the calling thread on some CPUs while it lives.
class ScopedAffinity : NonCopyable {
 public:
  /// With no CPUs the thread stays free.
  explicit ScopedAffinity(const std::vector<unsigned>& cpus);
  ~ScopedAffinity();

  /// False if the thread may run on none of them.
  [[nodiscard]] bool applied() const { return applied_; }

 private:
  std::vector<cpu_set_t> before_;
  bool applied_ = true;
};

}  // namespace pmc::events
