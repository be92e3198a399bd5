// SPDX-License-Identifier: GPL-2.0-or-later
// Walks the stacks that lie wholly in files that are in use already, which most do. It changes nothing that
// is shared, so several can work at once while the counting thread holds the process table still.
#pragma once

#include <vector>

#include "collect/aggregate/aggregator.h"
#include "collect/process/process_table.h"
#include "collect/stacks/unwind_rules.h"
#include "collect/stacks/user_frames.h"

namespace pmc::collect {

class QuickWalker final : FrameFinder {
 public:
  struct Walk {
    std::size_t first = 0;  ///< Its user callers among places().
    std::size_t count = 0;
    aggregate::Fingerprint fingerprint;
    bool whole = false;
  };

  QuickWalker(const UnwindRules& rules, std::size_t depth) : rules_(rules), depth_(depth) {}

  /// The sample's stack has a user part. It gives nothing if that needs the StackWalker.
  std::optional<Walk> walk(const Sample& sample, const process::Process& process);
  /// Valid until the process table changes.
  [[nodiscard]] std::span<const aggregate::Place> places(const Walk& walk) const {
    return std::span(places_).subspan(walk.first, walk.count);
  }
  void clear() { places_.clear(); }

 private:
  struct Found {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t bias = 0;  ///< From an address to its offset in the file.
    const std::shared_ptr<Image>* image = nullptr;
    const unwind::Table* table = nullptr;
  };

  /// Null if nothing is mapped there, or it is stuck.
  const Found* find(std::uint64_t address);
  const Found* search(std::uint64_t address);
  bool is_mapped(std::size_t /*index*/, std::uint64_t address) override { return find(address) != nullptr; }
  std::optional<unwind::Code> code_of(std::size_t index, std::uint64_t address) override;
  [[nodiscard]] bool is_stuck() const override { return stuck_; }

  const UnwindRules& rules_;
  std::size_t depth_;
  const process::Process* process_ = nullptr;
  Nanos time_ = 0;
  bool stuck_ = false;
  std::vector<Found> found_;  ///< The ranges that this stack has met.
  Found last_;
  std::vector<std::uint64_t> frames_;
  std::vector<std::uint64_t> words_;
  std::vector<aggregate::Place> places_;
};

}  // namespace pmc::collect
