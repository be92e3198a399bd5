// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "code/tables/scratch.h"

namespace pmc::symbols {

/// Gathers the names of a file's functions from its string tables. It copies whole blocks of them, and only
/// those in which a name lies. So names that share their bytes share them in the pool too, and the pool is
/// never much larger than the room that the tables really take.
///
/// Until write(), a name is known by its place in all the tables together.
class NamePool {
 public:
  /// Returns the place of the table's first byte. Throws BadFile if the tables claim 1 GiB together.
  std::uint32_t add_table(const Bytes& strings);
  void keep(std::uint32_t place) { blocks_[place / kBlock] = kKept; }
  /// Enough of a name to choose between aliases.
  [[nodiscard]] std::string start_of(std::uint32_t place) const;

  /// `pool` must be empty.
  void write(Scratch& pool);
  /// After write(): where a kept name lies in the pool, or SymbolRange::kNameless if it is empty.
  [[nodiscard]] std::uint32_t offset_of(std::uint32_t place) const;

 private:
  static constexpr std::uint32_t kBlock = 4096;
  static constexpr std::uint32_t kLeftOut = UINT32_MAX;
  static constexpr std::uint32_t kKept = 0;

  struct Table {
    std::uint32_t place = 0;
    Bytes strings;
  };

  void write_table(const Table& table, Scratch& pool);

  std::vector<Table> tables_;
  std::vector<std::uint32_t> blocks_;  ///< After write(), each kept block's offset in the pool.
};

}  // namespace pmc::symbols
