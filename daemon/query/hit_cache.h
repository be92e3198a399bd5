// SPDX-License-Identifier: GPL-2.0-or-later
// Making a hit's labels is slow, and comparing the parts that they are made from is not.
#pragma once

#include <array>
#include <deque>

#include "base/model/index.h"
#include "query/keys.h"

namespace pmc::query {

/// Remembers a number for each combination of some fields.
class HitCache {
 public:
  HitCache(unsigned fields, std::uint64_t bucket) : fields_(fields), bucket_(bucket) {}

  /// For the hits that follow.
  void begin(const SelectedRun& run, WallTime step);
  void clear();

  /// Calls `compute` with a LabelInput, unless it has done so for a hit with the same fields.
  template <typename Compute>
  std::size_t find(const Hit& hit, const Compute& compute) {
    const std::size_t place = place_of(hit);
    if (place == values_.size()) values_.push_back(compute(LabelInput{hit, *run_, step_, bucket_}));
    return values_[place];
  }

 private:
  /// The values of a hit's fields, but for those that are the same in a whole window.
  using Signature = std::array<std::uint64_t, 8>;

  [[nodiscard]] Signature signature_of(const Hit& hit) const;
  std::size_t place_of(const Hit& hit);

  unsigned fields_;
  std::uint64_t bucket_;
  const SelectedRun* run_ = nullptr;
  WallTime step_ = 0;
  std::deque<Signature> signatures_;
  std::vector<std::size_t> values_;
  Index index_;
};

}  // namespace pmc::query
