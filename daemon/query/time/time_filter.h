// SPDX-License-Identifier: GPL-2.0-or-later
// The filter by the key `time`, which keeps or leaves out whole windows.
#pragma once

#include <span>

#include "base/model/stored.h"
#include "query/time/moment.h"

namespace pmc::query {

class TimeFilter {
 public:
  TimeFilter() = default;
  /// A pattern is a range, or a moment. That stands for the `step` from then on, or without one for the
  /// window that holds it. Throws UsageError.
  TimeFilter(std::span<const std::string> wanted, std::span<const std::string> excluded, Nanos step,
             WallTime now, const MarkFinder& find_marks);

  /// Without the ends in which nothing passes.
  [[nodiscard]] Range narrowed(Range range) const;
  [[nodiscard]] bool passes(const WindowSpan& window) const;
  /// True only if all of the hour's windows pass.
  [[nodiscard]] bool passes_all(const WindowSpan& hour) const;

 private:
  std::vector<Range> wanted_;
  std::vector<Range> excluded_;
};

}  // namespace pmc::query
