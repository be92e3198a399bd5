// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sched.h>

#include <vector>

namespace pmc::events {

/// Keeps the calling thread on some CPUs while it lives.
class Visit {
 public:
  /// With no CPUs the thread stays free.
  explicit Visit(const std::vector<unsigned>& cpus);
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  /// False if the thread may run on none of them.
  [[nodiscard]] bool arrived() const { return arrived_; }

 private:
  std::vector<cpu_set_t> before_;
  bool arrived_ = true;
};

}  // namespace pmc::events
