// SPDX-License-Identifier: GPL-2.0-or-later
// What a recording tells its user at the end.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/sampler/window_builder.h"

namespace pmc::pmcctl {

class RecordingSummary {
 public:
  void add(const Window& window);
  /// "1234 samples, 0 lost", and what else the user must know of them.
  [[nodiscard]] std::vector<std::string> lines(const collect::Totals& totals, bool trace) const;

 private:
  struct Sums {
    double total = 0;
    double unsampled = 0;
  };

  std::map<std::string, Sums> events_;
  std::map<std::string, Nanos> gaps_;  ///< By reason.
};

}  // namespace pmc::pmcctl
