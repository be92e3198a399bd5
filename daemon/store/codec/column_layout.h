// SPDX-License-Identifier: GPL-2.0-or-later
// zstd gives each byte a code of its own, of at least one bit. So a column packs better if its bytes are
// first dealt out to two parts, each with bytes of one kind.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pmc::store {

/// Stored by number.
enum class ColumnLayout : std::uint8_t {
  plain = 0,   ///< The first part is the column.
  split = 1,   ///< The first part has the first byte of each number, and the second all others.
  paired = 2,  ///< The first part has two small bytes in each of its own, and the second the large ones.
};

struct ColumnParts {
  std::string first;
  std::string second;
};

ColumnLayout best_layout(std::string_view column);
ColumnParts lay_out(std::string_view column, ColumnLayout layout);
/// The column that lay_out() was given. Throws Damaged.
std::string restore_column(ColumnLayout layout, std::string_view first, std::string_view second);

}  // namespace pmc::store
