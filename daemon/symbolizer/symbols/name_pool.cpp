// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/name_pool.h"

#include <algorithm>

#include "code/tables/name_table.h"

namespace pmc::symbols {

std::uint32_t NamePool::add_table(const Bytes& strings) {
  // Choosing between aliases reads here and there.
  constexpr std::uint64_t kMostHeld = 512U << 10U;
  const std::uint64_t place = blocks_.size() * kBlock;
  if (strings.size() >= kSharedBit - kBlock - place) throw BadFile("has 1 GiB of names");
  tables_.push_back({static_cast<std::uint32_t>(place),
                     strings.size() <= kMostHeld ? Bytes(strings.text(0, strings.size())) : strings});
  blocks_.resize(blocks_.size() + (strings.size() + kBlock - 1) / kBlock, kLeftOut);
  return place;
}

std::string NamePool::start_of(std::uint32_t place) const {
  constexpr std::size_t kCompared = 1024;
  const Table& table = std::ranges::upper_bound(tables_, place, {}, &Table::place)[-1];
  return table.strings.c_string(place - table.place, kCompared);
}

void NamePool::write(Scratch& pool) {
  for (const Table& table : tables_) write_table(table, pool);
}

void NamePool::write_table(const Table& table, Scratch& pool) {
  ReadBuffer buffer(table.strings);
  std::uint64_t open_until = 0;  // A name from an earlier block may reach this far.
  for (std::uint64_t at = 0; at < table.strings.size(); at += kBlock) {
    std::uint32_t& block = blocks_[(table.place + at) / kBlock];
    const bool kept = std::exchange(block, kLeftOut) == kKept;
    const bool continues = at < open_until;
    if (!kept && !continues) continue;
    const std::size_t size = std::min<std::uint64_t>(kBlock, table.strings.size() - at);
    const std::string_view bytes = ByteCursor(buffer.read(at, size)).take_text(size);
    const std::size_t first_end = bytes.find('\0');
    if (first_end != std::string_view::npos) open_until = 0;
    if (kept && bytes.find_first_not_of('\0') != std::string_view::npos) {
      block = pool.size();
      pool.append(bytes);
      if (bytes.back() != '\0') open_until = at + kBlock + Bytes::kLongestName;
    } else if (continues) {
      pool.append(first_end == std::string_view::npos ? bytes : bytes.substr(0, first_end + 1));
    }
  }
  if (open_until > 0) add_name(pool, "");
}

std::uint32_t NamePool::offset_of(std::uint32_t place) const {
  const std::uint32_t block = blocks_[place / kBlock];
  return block == kLeftOut ? SymbolRange::kNameless : block + place % kBlock;
}

}  // namespace pmc::symbols
