// SPDX-License-Identifier: GPL-2.0-or-later
// What a file's instructions tell of its calls. The module has no use for it, so it lies beside the table.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace pmc::unwind {

/// The function that a step with PMCS_RULE_HIDES_CALLER passes over, if a neighbouring frame lies in a range.
struct HiddenCaller {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  std::uint32_t function = 0;
};

/// All are offsets in the file. Any values are safe.
struct CallSites {
  static constexpr std::uint64_t kBytesPerBit = 4;

  std::uint64_t first = 0;
  /// From `first` on, whether the last byte of something that reads as a call lies there. Empty if the code
  /// was too large to search.
  std::vector<std::uint32_t> bits;
  std::vector<HiddenCaller> by_caller;  ///< Both ascend.
  std::vector<HiddenCaller> by_callee;

  /// Whether a frame's address, which is a return address less 1, can be that.
  [[nodiscard]] bool may_be_in_call(std::uint64_t offset) const {
    const std::uint64_t bit = (offset - first) / kBytesPerBit;
    return bit / 32 >= bits.size() || (bits[bit / 32] >> (bit % 32) & 1U) != 0;
  }
  [[nodiscard]] std::size_t memory() const {
    return bits.size() * sizeof(std::uint32_t) + (by_caller.size() + by_callee.size()) * sizeof(HiddenCaller);
  }
};

std::optional<std::uint32_t> find_hidden(const std::vector<HiddenCaller>& callers, std::uint64_t offset);

}  // namespace pmc::unwind
