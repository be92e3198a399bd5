// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_table.h"

#include <algorithm>
#include <bit>

namespace pmc::symbols {

JitTable::Key JitTable::key_of(std::uint32_t position) const {
  return {std::bit_width(entries_[position].size), entries_[position].start};
}

JitCode JitTable::operator[](std::size_t position) const {
  const Entry& entry = entries_[position];
  return {entry.start, entry.size, std::string_view(names_).substr(entry.name, entry.name_size),
          entry.arrival, entry.name_hash};
}

void JitTable::add(const JitCode& code) {
  entries_.push_back({code.start, code.size, static_cast<std::uint32_t>(names_.size()),
                      static_cast<std::uint32_t>(code.name.size()),
                      static_cast<std::uint32_t>(std::hash<std::string_view>()(code.name)), code.arrival});
  names_ += code.name;
  widths_ |= std::uint64_t{1} << std::bit_width(code.size);
  lowest_ = std::min(lowest_, code.start);
  highest_ = std::max(highest_, code.start + std::min<std::uint64_t>(code.size, ~code.start));
}

void JitTable::update_index() {
  const auto sorted = static_cast<std::ptrdiff_t>(index_.size());
  if (index_.size() == entries_.size()) return;
  while (index_.size() < entries_.size()) index_.push_back(index_.size());
  const auto before = [this](std::uint32_t a, std::uint32_t b) { return key_of(a) < key_of(b); };
  std::stable_sort(index_.begin() + sorted, index_.end(), before);
  std::inplace_merge(index_.begin(), index_.begin() + sorted, index_.end(), before);
}

void JitTable::shrink_to_fit() {
  entries_.shrink_to_fit();
  names_.shrink_to_fit();
  index_.shrink_to_fit();
}

bool JitTable::covering(std::uint64_t address, std::vector<JitCode>& found, std::size_t& effort) const {
  if (address < lowest_ || address > highest_) return true;
  const auto key = [this](std::uint32_t position) { return key_of(position); };
  std::vector<std::uint32_t> positions;
  for (std::uint64_t left = widths_; left != 0; left &= left - 1) {
    const unsigned width = std::countr_zero(left);
    const std::uint64_t lowest = address - std::min(address, std::uint64_t{1} << width);
    auto at = std::ranges::lower_bound(index_, Key(width, lowest), {}, key);
    for (; at != index_.end() && key(*at) <= Key(width, address); ++at) {
      if (effort == 0) return false;
      --effort;
      if (address - entries_[*at].start < entries_[*at].size) positions.push_back(*at);
    }
  }
  std::ranges::sort(positions, std::greater());
  for (const std::uint32_t position : positions) found.push_back((*this)[position]);
  return true;
}

std::optional<std::string_view> JitTable::name_of(std::uint64_t start, std::uint32_t size) const {
  for (std::size_t position = entries_.size(); position-- > index_.size();) {
    if (entries_[position].start == start && entries_[position].size == size) return (*this)[position].name;
  }
  const auto after = std::ranges::upper_bound(index_, Key(std::bit_width(size), start), {},
                                              [this](std::uint32_t position) { return key_of(position); });
  if (after == index_.begin()) return std::nullopt;
  const JitCode code = (*this)[after[-1]];
  return code.start == start && code.size == size ? std::optional(code.name) : std::nullopt;
}

}  // namespace pmc::symbols
