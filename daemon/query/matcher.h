// SPDX-License-Identifier: GPL-2.0-or-later
// Decides which samples pass a filter, and notes the patterns that match nothing.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "query/grouping.h"
#include "query/overview.h"
#include "query/selection.h"

namespace pmc::query {

/// The keys that the filter has patterns for.
Keys keys_of(const Filter& filter);

/// The filter's patterns as the words of a command line.
std::vector<std::string> flags_of(const Filter& filter);
/// The same in one line: "--pid 42 --not module=libc.so.6". Empty if there is none.
std::string describe(const Filter& filter);

/// A sample must pass five tests. Each key belongs to one of them, by its fields.
class Matcher {
 public:
  explicit Matcher(const Filter& filter);

  [[nodiscard]] const Filter& filter() const { return filter_; }
  /// Those of all the filter's keys.
  [[nodiscard]] unsigned fields() const { return fields_; }

  // These test the keys that read nothing else. They are slow, so ask once for each name.
  bool passes(const SelectedRun& run) { return test(kRunField, {{}, run}); }
  bool passes(const Owner& owner) { return test(kOwnerField, {{.owner = &owner}, no_run_}); }
  bool passes(const Module& module) { return test(kModuleField, {{.module = &module}, no_run_}); }
  bool passes(const Code& code) {
    return test(kCodeField, {{.module = code.module, .code = &code}, no_run_});
  }

  /// What a frame in this code says of a stack. Those of its frames are joined by `|`.
  enum StackMark : std::uint8_t { kWantedFrame = 1, kExcludedFrame = 2, kUnknownFrames = 4, kNoFrames = 8 };
  std::uint8_t stack_marks(const Code& code);
  /// Tests `under`, by the marks of all the hit's frames.
  bool passes_stack(std::uint8_t marks, const Amount& amount);

  /// For the hits of a window.
  void begin(const SelectedRun& run) { verdicts_.begin(run, 0); }
  /// Tests all other keys.
  bool passes(const Hit& hit) {
    return !tests_hits_ || std::get<std::int64_t>(verdicts_.labels(verdicts_.row_of(hit))[0]) != 0;
  }

  /// Forgets its verdicts on hits, as when their names go away, or if they take more than `bytes`.
  void forget_hits(std::size_t bytes = 0) {
    if (verdicts_.signature_bytes() > bytes) verdicts_.forget_signatures();
  }
  /// From now on, suggestions are chosen among only so many bytes of the names that were met.
  void limit_suggestions(std::size_t bytes) { label_room_ = bytes; }

  /// After a scan: warns of the patterns that matched no name, or else of a filter that no sample passed.
  void warn_of_unmatched(Overview& overview) const;

 private:
  struct Condition {
    const Key* key = nullptr;
    bool negated = false;
    std::vector<std::string> patterns;
    std::vector<std::string> unmatched;  ///< Those that no label has matched so far.
    std::set<std::string> labels;        ///< What was met meanwhile, for suggestions.
  };

  bool test(unsigned field, const LabelInput& input);
  bool matches(Condition& condition, const LabelInput& input);
  void warn_of_unknown_frames(Overview& overview) const;

  const Filter& filter_;
  unsigned fields_;
  SelectedRun no_run_;
  std::size_t label_room_ = SIZE_MAX;
  bool tests_hits_ = false;
  bool asks_for_idle_ = false;
  bool wants_frame_ = filter_.patterns.contains("under");
  std::uint64_t stacks_tested_ = 0;  ///< These two count samples.
  std::uint64_t stacks_undecided_ = 0;
  bool met_stack_ = false;
  std::vector<Condition> conditions_;
  Grouping verdicts_;  ///< Its two rows are labelled 1 for the hits that pass, and 0 for the others.
};

}  // namespace pmc::query
