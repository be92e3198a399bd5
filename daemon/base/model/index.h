// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace pmc {

/// Mixes words into a hash whose every bit depends on all of them.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 29U);
}

/// A hash index over a table that its owner keeps in order of arrival. Unlike std::unordered_map
/// it holds no second copy of the keys and allocates nothing for a new one, which most samples are.
class Index {
 public:
  /// The position of the entry that `matches`, or else size() as it was: the caller appends one.
  template <typename Matches>
  std::uint32_t find_or_add(std::uint64_t hash, const Matches& matches) {
    if (2 * std::size_t{size_} >= slots_.size()) grow();
    const std::uint32_t tag = tag_of(hash);
    for (std::size_t at = tag;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.position == kEmpty) {
        slot = {tag, size_};
        return size_++;
      }
      if (slot.tag == tag && matches(slot.position)) return slot.position;
    }
  }

  /// A large table is slow for its cache misses. Call these two in turn for many keys before they are
  /// looked up, and the misses overlap.
  void prefetch_slot(std::uint64_t hash) const {
    if (size_ > 0) __builtin_prefetch(&slots_[tag_of(hash) & (slots_.size() - 1)]);
  }
  template <typename Entry>
  void prefetch_entry(std::uint64_t hash, const std::vector<Entry>& table) const {
    if (size_ == 0) return;
    const Slot& slot = slots_[tag_of(hash) & (slots_.size() - 1)];
    if (slot.position != kEmpty) __builtin_prefetch(&table[slot.position]);
  }

 private:
  static constexpr std::uint32_t kEmpty = UINT32_MAX;
  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t position = kEmpty;
  };

  static std::uint32_t tag_of(std::uint64_t hash) { return static_cast<std::uint32_t>(mix(hash, 0) >> 32U); }

  void grow() {
    std::vector<Slot> larger(std::max<std::size_t>(256, 2 * slots_.size()));
    for (const Slot& slot : slots_) {
      if (slot.position == kEmpty) continue;
      std::size_t at = slot.tag;
      while (larger[at & (larger.size() - 1)].position != kEmpty) ++at;
      larger[at & (larger.size() - 1)] = slot;
    }
    slots_.swap(larger);
  }

  std::vector<Slot> slots_;
  std::uint32_t size_ = 0;
};

}  // namespace pmc
