// SPDX-License-Identifier: GPL-2.0-or-later
// From what a source took of a user stack to its checked frames.
#pragma once

#include <optional>
#include <vector>

#include "base/model/record.h"
#include "code/unwind/walk.h"

namespace pmc::collect {

/// Tells a walk what lies at the address of the frame with that index.
class FrameFinder {
 public:
  virtual bool is_mapped(std::size_t index, std::uint64_t address) = 0;
  /// Nothing unless it is code whose rules are known.
  virtual std::optional<unwind::Code> code_of(std::size_t index, std::uint64_t address) = 0;
  /// Whether it has been asked something that it may answer otherwise later.
  [[nodiscard]] virtual bool is_stuck() const = 0;
  /// Null unless a runtime walks some code itself.
  virtual unwind::GeneratedCode* generated_code() { return nullptr; }

 protected:
  ~FrameFinder() = default;
};

inline bool has_user_part(const SampledStack& stack) {
  return !stack.user.empty() || stack.end == SampledStack::End::slice;
}
/// The index of the first caller among the frames of that mode. A later stack keeps all of its frames until
/// it is named, and joined to its sample.
inline std::size_t first_caller(const Sample& sample, Mode mode) {
  return (mode == Mode::kernel || sample.mode == Mode::user) && !sample.stack->is_later ? 1 : 0;
}
/// Whether its frames come from frame pointers alone.
inline bool is_chain(const SampledStack& stack) {
  return stack.generation == 0 && stack.end != SampledStack::End::slice;
}

/// Replaces `frames`, and returns whether they reach the thread's entry point. Any frames that the module
/// walked by tables are taken as they are.
bool find_user_frames(const SampledStack& stack, std::size_t depth, FrameFinder& finder,
                      std::vector<std::uint64_t>& frames);

}  // namespace pmc::collect
