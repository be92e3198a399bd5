// SPDX-License-Identifier: GPL-2.0-or-later
// The unwind rules of one runtime's code, where frame pointers do not lead through it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "code/jit/jit_piece.h"

namespace pmc::code {

class JitRules {
 public:
  /// Takes a piece that has passed is_answer_to(). Newer code replaces what it overlaps.
  void add(const JitPiece& piece);
  [[nodiscard]] std::optional<pmcs_unwind_rule> at(std::uint64_t address) const;
  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] std::size_t memory() const { return memory_; }

 private:
  /// Evenly spaced copies of one piece of code, as trampolines are.
  struct Run {
    std::uint32_t size = 0;
    std::uint32_t stride = 0;
    std::uint64_t count = 1;
    std::vector<JitRule> rules;

    [[nodiscard]] std::uint64_t bytes() const { return (count - 1) * stride + size; }
    [[nodiscard]] std::size_t memory() const { return 2 * sizeof *this + rules.size() * sizeof(JitRule); }
  };
  void add(const JitEntry& entry, std::span<const JitRule> rules);

  std::map<std::uint64_t, Run> runs_;
  std::size_t memory_ = 0;
};

}  // namespace pmc::code
