// SPDX-License-Identifier: GPL-2.0-or-later
// Finishes the stacks that a source began, and locates their frames.
#pragma once

#include <memory>
#include <vector>

#include "code/unwind/walk.h"
#include "collect/aggregate/aggregator.h"
#include "collect/stacks/stack_uploader.h"

namespace pmc::collect {

struct StackTotals {
  std::uint64_t all = 0;
  std::uint64_t whole = 0;
  std::uint64_t user = 0;      ///< Those that have user frames,
  std::uint64_t in_place = 0;  ///< and those of them that the module walked by tables, with no copy.
};

/// For the counting thread, in time order. It may wait a moment for a file's unwind table.
class StackWalker {
 public:
  StackWalker(Attribution& attribution, std::size_t depth, std::weak_ptr<source::Device> uploads)
      : attribution_(attribution), depth_(depth), uploader_(attribution, rules_, std::move(uploads)) {}

  /// The sample has a stack. The result is valid until the next call.
  const aggregate::Callers& callers_of(const Sample& sample);

  void apply(const Exit& exit);
  void advance(Nanos released);
  [[nodiscard]] const StackTotals& totals() const { return totals_; }

 private:
  /// Fills frames_, and returns whether they reach the thread's entry point.
  bool walk_user(const Sample& sample);
  bool keep_trusted_frames(const Sample& sample);
  bool walk_slice(const Sample& sample);
  void add_linked_caller(const Sample& sample);
  bool ends_at_entry_point(const Sample& sample);
  std::optional<unwind::Code> code_at(const Sample& sample, const CodeLocation& location);

  Attribution& attribution_;
  std::size_t depth_;
  UnwindRules rules_;
  StackUploader uploader_;
  std::vector<std::uint64_t> frames_;
  aggregate::Callers callers_;
  StackTotals totals_;
  Nanos next_sweep_ = 0;
};

}  // namespace pmc::collect
