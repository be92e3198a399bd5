// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sched.h>

#include <vector>

namespace pmc::events {

/// Keeps the calling thread on some CPUs while it lives.
class ScopedAffinity {
 public:
  /// With no CPUs the thread stays free.
  explicit ScopedAffinity(const std::vector<unsigned>& cpus);
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;
  ~ScopedAffinity();

  /// False if the thread may run on none of them.
  [[nodiscard]] bool applied() const { return applied_; }

 private:
  std::vector<cpu_set_t> before_;
  bool applied_ = true;
};

}  // namespace pmc::events
