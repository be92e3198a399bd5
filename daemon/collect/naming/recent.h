// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <unordered_map>
#include <utility>

namespace pmc::collect {

/// A cache for what nobody reports the end of. It keeps what was added or found lately, in two generations.
template <typename Key, typename Value>
class Recent {
 public:
  explicit Recent(std::size_t bytes_of_generation) : most_bytes_(bytes_of_generation) {}

  /// `bytes` is what the key and the value refer to.
  Value& add(const Key& key, Value value, std::size_t bytes) {
    constexpr std::size_t kNodeBytes = 48;
    if (bytes_ >= most_bytes_) {
      earlier_ = std::exchange(latest_, {});
      bytes_ = 0;
    }
    bytes_ += kNodeBytes + sizeof key + sizeof(Entry) + bytes;
    return (latest_[key] = {std::move(value), bytes}).value;
  }

  Value* find(const Key& key) {
    if (const auto found = latest_.find(key); found != latest_.end()) return &found->second.value;
    auto old = earlier_.extract(key);
    return old ? &add(key, std::move(old.mapped().value), old.mapped().bytes) : nullptr;
  }

 private:
  struct Entry {
    Value value;
    std::size_t bytes = 0;
  };

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::unordered_map<Key, Entry> latest_;
  std::unordered_map<Key, Entry> earlier_;
};

}  // namespace pmc::collect
