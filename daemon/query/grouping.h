// SPDX-License-Identifier: GPL-2.0-or-later
// Sorting hits into rows by their labels.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <vector>

#include "base/model/index.h"
#include "query/keys.h"

namespace pmc::query {

class Grouping {
 public:
  /// May change a hit's labels before its row is found. It may read only what the keys read.
  using Relabel = std::function<void(const LabelInput&, std::vector<Label>&)>;

  Grouping(const Keys& keys, std::uint64_t bucket, Relabel relabel)
      : keys_(keys), fields_(fields_of(keys)), bucket_(bucket), relabel_(std::move(relabel)) {}

  /// For the hits that follow.
  void begin(const SelectedRun& run, WallTime step);
  /// Rows are numbered from 0 as they are met.
  std::size_t row_of(const Hit& hit);
  /// The row of `hit.in(caller)`.
  std::size_t row_of(const Hit& hit, const Caller& caller);
  [[nodiscard]] const std::vector<Label>& labels(std::size_t row) const { return rows_[row]; }
  /// What it takes to remember the rows of hits, and forgetting that, as when their names go away.
  [[nodiscard]] std::size_t signature_bytes() const {
    return known_.size() * (sizeof known_[0] + 32) + known_names_.size() * (sizeof known_names_[0] + 32);
  }
  void forget_signatures();

  /// Every row's labels. Nothing else may be called after it.
  std::vector<std::vector<Label>> take_labels();

 private:
  /// The fields of a hit that the keys read. Making labels is slow, and comparing these is not.
  using Signature = std::array<std::uint64_t, 8>;

  [[nodiscard]] Signature signature_of(const Hit& hit) const;
  /// What decides the row, if the module or the code does so alone.
  [[nodiscard]] const void* deciding_name(const Module* module, const Code* code) const;
  template <typename MakeHit>
  std::size_t row_by_name(const void* name, const MakeHit& make_hit);
  std::size_t row_by_labels(const LabelInput& input);

  Keys keys_;
  unsigned fields_;
  std::uint64_t bucket_;
  Relabel relabel_;
  const SelectedRun* run_ = nullptr;
  WallTime step_ = 0;
  std::deque<std::pair<Signature, std::size_t>> known_;  ///< Each with its row.
  Index known_index_;
  Index name_index_;
  std::size_t last_ = 0;  ///< In known_: that of the hit before, which is often alike.
  /// In place of known_, where the module or the code alone decides.
  std::vector<std::pair<const void*, std::size_t>> known_names_;
  std::vector<std::vector<Label>> rows_;
  Index row_index_;
};

}  // namespace pmc::query
