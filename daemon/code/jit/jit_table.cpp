// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_table.h"

#include <algorithm>
#include <bit>

namespace pmc::symbols {
namespace {

/// More entries than this near one address are not searched.
constexpr std::size_t kMostCandidates = 4096;

std::pair<unsigned, std::uint64_t> index_key(std::uint32_t size, std::uint64_t start) {
  return {std::bit_width(size), start};
}

}  // namespace

void JitTable::add(std::uint64_t start, std::uint64_t size, std::string_view name, Arrival arrival) {
  if (size == 0 || size > UINT32_MAX) return;
  const auto length = static_cast<std::uint32_t>(size);
  entries_.push_back({start, length, static_cast<std::uint32_t>(names_.size()), arrival});
  names_.append(name.substr(0, kLongestName)).push_back('\0');
  widths_ |= std::uint64_t{1} << std::bit_width(length);
}

void JitTable::update_index() {
  const auto sorted = static_cast<std::ptrdiff_t>(index_.size());
  if (index_.size() == entries_.size()) return;
  while (index_.size() < entries_.size()) index_.push_back(index_.size());
  const auto key = [this](std::uint32_t i) { return index_key(entries_[i].size, entries_[i].start); };
  std::ranges::sort(index_.begin() + sorted, index_.end(), {}, key);
  std::ranges::inplace_merge(index_, index_.begin() + sorted, {}, key);
}

std::vector<std::uint32_t> JitTable::covering(std::uint64_t address) const {
  const auto key = [this](std::uint32_t i) { return index_key(entries_[i].size, entries_[i].start); };
  std::vector<std::uint32_t> found;
  std::size_t looked = 0;
  for (std::uint64_t left = widths_; left != 0; left &= left - 1) {
    const unsigned width = std::countr_zero(left);
    const std::uint64_t lowest = address - std::min(address, std::uint64_t{1} << width);
    auto at = std::ranges::lower_bound(index_, std::pair(width, lowest), {}, key);
    for (; at != index_.end() && key(*at) <= std::pair(width, address); ++at) {
      if (++looked > kMostCandidates) return {};
      if (address - entries_[*at].start < entries_[*at].size) found.push_back(*at);
    }
  }
  std::ranges::sort(found);
  return found;
}

JitTable::Match JitTable::find(std::uint64_t address, Nanos from, Nanos to) {
  update_index();
  const std::vector<std::uint32_t> history = covering(address);
  if (history.empty()) return {};
  std::size_t holder = history.size() - 1;
  while (holder > 0 && entries_[history[holder]].arrival.latest > from) --holder;
  const Entry& entry = entries_[history[holder]];
  if (has_shrunk_ && entry.arrival.latest > from) return {Match::ambiguous};
  for (std::size_t later = holder + 1; later < history.size(); ++later) {
    const Entry& rival = entries_[history[later]];
    if (rival.arrival.earliest <= to && name_of(rival) != name_of(entry)) return {Match::ambiguous};
  }
  return {Match::found, entry.start, entry.size, std::string(name_of(entry))};
}

void JitTable::shrink() {
  if (entries_.empty()) return;
  const std::size_t dropped = (entries_.size() + 1) / 2;
  has_shrunk_ = true;
  entries_ = std::vector(entries_.begin() + static_cast<std::ptrdiff_t>(dropped), entries_.end());
  const std::size_t first_name = entries_.empty() ? names_.size() : entries_.front().name;
  names_ = names_.substr(first_name);
  for (Entry& entry : entries_) entry.name -= first_name;
  index_ = {};
}

}  // namespace pmc::symbols
