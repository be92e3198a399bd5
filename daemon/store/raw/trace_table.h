// SPDX-License-Identifier: GPL-2.0-or-later
// A counter trace: a row for each sample, with every counter's value. See docs/counting.md.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/model/sample_row.h"
#include "base/model/window.h"

namespace pmc::raw {

class TraceTable {
 public:
  enum class Format { csv, json_lines };

  /// Values run on along a CPU if `per_cpu`, else along a thread.
  TraceTable(const std::vector<Event>& events, bool per_cpu, Format format);

  [[nodiscard]] std::string head() const;
  /// The tally is named, and its rows have counters.
  std::string rows(const Window& window, const std::vector<SampleRow>& samples);

 private:
  std::vector<std::string> names_;
  bool per_cpu_;
  Format format_;
  std::unordered_map<std::uint32_t, std::vector<std::uint64_t>> values_;
};

}  // namespace pmc::raw
