// SPDX-License-Identifier: GPL-2.0-or-later
// Adds samples up into the counts of one window.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/model/index.h"
#include "base/model/record.h"
#include "collect/aggregate/fingerprint.h"
#include "collect/aggregate/footprint.h"
#include "collect/tally.h"

namespace pmc::aggregate {

/// A CodeLocation whose image is held by somebody else.
struct Place {
  const std::shared_ptr<Image>* image = nullptr;
  std::uint64_t offset = 0;
};

/// The callers of a sampled instruction, innermost first.
struct Callers {
  std::vector<CodeLocation> locations;
  bool truncated = false;
  /// Further callers. They are looked at only if the window has no stack yet with the same `locations` and
  /// this fingerprint, which is of their images' addresses, their offsets and `truncated`.
  std::span<const Place> outer;
  std::optional<Fingerprint> fingerprint;
  /// What to count in the place of the sampled instruction, such as the line that an interpreter was running.
  std::optional<CodeLocation> innermost;
};

/// Where an operation's instruction lies, and a branch's target.
struct OperationLocations {
  CodeLocation instruction;
  CodeLocation target;
};

class Aggregator {
 public:
  /// With `keep_rows`, each sample is also kept by itself.
  explicit Aggregator(bool keep_rows) : keep_rows_(keep_rows) {}

  /// `callers` is null for a sample without a stack. Returns the stack's index, or kNoStack.
  std::uint32_t add(const Sample& sample, const std::shared_ptr<const Task>& task, CodeLocation place,
                    const Callers* callers = nullptr);

  /// Gives a count with no samples.
  void add(const Unsampled& unsampled, const std::shared_ptr<const Task>& task, const CodeLocation& place);
  /// `locations` has an entry for each of the sample's operations. Its load gets that stack.
  void add_operations(const Sample& sample, const std::shared_ptr<const Task>& task,
                      std::span<const OperationLocations> locations, std::uint32_t stack = kNoStack);

  /// Whether the window should be cut early,
  [[nodiscard]] bool full() const { return bytes_ >= kFullWindowBytes; }
  /// and whether that cannot wait.
  [[nodiscard]] bool overfull() const { return bytes_ >= kFullWindowBytes + kFullWindowBytes / 8; }

  /// The window's tasks, locations, stacks, counts, operations and rows. The next sample begins a new one.
  Tally take();

 private:
  /// A sample that has yet to be looked up.
  struct Waiting {
    CodeLocation place;
    CountKey key;
    std::uint64_t weight = 0;
    std::uint64_t hash = 0;
    std::uint32_t repeats = 1;
  };

  void count_waiting();
  std::uint32_t intern(const std::shared_ptr<const Task>& task);
  std::uint32_t intern(const CodeLocation& place) { return intern(Place{&place.image, place.offset}); }
  std::uint32_t intern(const Place& place);
  /// Of `scratch_`, once the outer callers are added to that.
  std::uint32_t intern_stack(std::span<const Place> outer);
  std::uint32_t intern(const Callers& callers);

  static constexpr std::size_t kMostWaiting = 64;

  bool keep_rows_;
  Tally tally_;
  std::vector<Count> unsampled_;
  std::vector<Waiting> waiting_;
  /// Held so that no new task can take the address of one that is indexed.
  std::vector<std::shared_ptr<const Task>> tasks_;
  Index task_index_;
  Index place_index_;
  Index count_index_;
  Index stack_index_;
  Index fingerprint_index_;
  std::vector<std::pair<Fingerprint, std::uint32_t>> fingerprints_;  ///< With their stacks.
  std::vector<std::uint64_t> words_;
  Index operation_index_;
  Stack scratch_;
  std::size_t stack_bytes_ = 0;
  std::size_t task_bytes_ = 0;
  std::size_t bytes_ = 0;  ///< Of the tally, but for the samples that wait.
};

}  // namespace pmc::aggregate
