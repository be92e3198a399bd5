// SPDX-License-Identifier: GPL-2.0-or-later
// One file's unwind table. docs/internals/unwinding.md has the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "code/unwind/machine.h"

namespace pmc::unwind {

/// Says, for each file offset of code, how to find the caller. Immutable, so threads may share it.
class Table {
 public:
  /// Throws Error unless the words are a valid table.
  explicit Table(std::vector<uint32_t> words);

  /// What PMCS_IOC_ADD_TABLE takes. Its size is also the memory that the table holds.
  [[nodiscard]] std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_)); }
  [[nodiscard]] const pmcs_unwind_header* header() const;
  std::vector<uint32_t> words() && { return std::move(words_); }

 private:
  std::vector<uint32_t> words_;
};

}  // namespace pmc::unwind
