// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "code/tables/plain_name.h"

namespace pmc::symbols {

void add_range(std::vector<SymbolRange>& ranges, std::uint64_t start, std::uint64_t size,
               std::uint32_t name) {
  if (size == 0 || size > UINT32_MAX || start + size < start) return;
  ranges.push_back({start, static_cast<std::uint32_t>(size), name});
}

const SymbolRange* find_range(const std::vector<SymbolRange>& ranges, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &SymbolRange::start);
  return after != ranges.begin() && after[-1].holds(address) ? &after[-1] : nullptr;
}

std::uint32_t add_name(Scratch& pool, std::string_view name) {
  const auto offset = static_cast<std::uint32_t>(pool.size());
  pool.append(name);
  pool.append(std::string(1, '\0'));
  return offset;
}

SymbolTable::SymbolTable(std::vector<SymbolRange> ranges, Bytes names)
    : ranges_(std::move(ranges)), names_(std::move(names)) {
  ranges_.shrink_to_fit();
}

std::string SymbolTable::name_of(const SymbolRange& range) const {
  try {
    return names_.c_string(range.name);
  } catch (const BadFile&) {
    return {};  // The scratch file's disk failed.
  }
}

bool is_better_alias(std::string_view name, std::string_view other) {
  const auto rank = [](std::string_view alias) {
    const bool obsolete =
        alias.find('@') != std::string_view::npos && alias.find("@@") == std::string_view::npos;
    alias = alias.substr(0, alias.find('@'));
    return std::tuple(alias.find_first_not_of('_'), obsolete, alias.size(), alias);
  };
  return rank(name) < rank(other);
}

bool are_different_functions(std::string_view name, std::string_view other, bool either_is_weak) {
  // Without versions, and without the suffixes of the compiler's own copies.
  name = name.substr(0, name.find_first_of("@."));
  other = other.substr(0, other.find_first_of("@."));
  if (name.find(other) != std::string_view::npos || other.find(name) != std::string_view::npos) return false;
  if (!is_mangled(name) || !is_mangled(other))
    return !either_is_weak && !name.starts_with('_') && !other.starts_with('_');
  // The kinds of one constructor or destructor differ in one digit.
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(name, other).in1 - name.begin());
  const bool is_kind = at > 0 && (name[at - 1] == 'C' || name[at - 1] == 'D' || name[at - 1] == 'I');
  return !is_kind || name.substr(at + 1) != other.substr(at + 1);
}

}  // namespace pmc::symbols
