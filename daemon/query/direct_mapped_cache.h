// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

namespace pmc::query {

/// A direct-mapped cache, in front of a hash map that a long range asks millions of times.
template <typename Value>
class DirectMappedCache {
 public:
  [[nodiscard]] const Value* find(std::uint64_t key) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[place_of(key)];
    return slot.used && slot.key == key ? &slot.value : nullptr;
  }

  void keep(std::uint64_t key, Value value) {
    slots_.resize(std::size_t{1} << kBits);
    slots_[place_of(key)] = {key, value, true};
  }

 private:
  static constexpr unsigned kBits = 11;
  struct Slot {
    std::uint64_t key = 0;
    Value value{};
    bool used = false;
  };

  static std::size_t place_of(std::uint64_t key) { return key * 0x9E3779B97F4A7C15U >> (64 - kBits); }

  std::vector<Slot> slots_;
};

}  // namespace pmc::query
