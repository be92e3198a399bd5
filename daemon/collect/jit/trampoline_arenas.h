// SPDX-License-Identifier: GPL-2.0-or-later
// Finds a runtime's trampolines in its memory. Python fills a mapping with copies of one, and buffers the
// jitdump that describes them until it ends.
#pragma once

#include <optional>
#include <vector>

#include "code/jit/jit_piece.h"

namespace pmc::collect {

/// It touches no process.
class TrampolineArenas {
 public:
  /// Notes a mapping of generated code.
  void expect(code::CodeRange mapping);
  /// The mapping that is to be examined next.
  [[nodiscard]] std::optional<code::CodeRange> next() const;
  /// Takes what a mapping from next() was found to hold.
  void accept(code::CodeRange mapping, code::Trampolines found);

  [[nodiscard]] std::optional<pmcs_unwind_rule> rule_at(std::uint64_t address) const;
  [[nodiscard]] bool empty() const { return arenas_.empty(); }

 private:
  std::vector<code::CodeRange> expected_;
  std::vector<std::pair<code::CodeRange, code::Trampolines>> arenas_;
  unsigned misses_ = 0;
};

}  // namespace pmc::collect
