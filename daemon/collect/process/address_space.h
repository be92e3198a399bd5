// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "collect/tally.h"

namespace pmc::process {

/// Executable memory.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;      ///< Of `start`, in the image.
  std::shared_ptr<Image> image;  ///< Null for anonymous memory.
  Nanos since = 0;
};

/// The kernel reports no unmapping, so a range stays until another takes its place.
class AddressSpace {
 public:
  static constexpr std::size_t kMostRanges = 16384;

  /// Replaces whatever it overlaps. Beyond kMostRanges, the older half is forgotten.
  void map(Range range);
  void clear() { ranges_.clear(); }
  [[nodiscard]] Range* find(std::uint64_t address);
  /// Sorted and disjoint.
  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }

 private:
  void forget_older_half();

  std::vector<Range> ranges_;
};

}  // namespace pmc::process
