// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>

namespace pmc::source {

using Bytes = std::span<const std::byte>;

/// Reads the fields of a record. Past its end they read as zero, and ok() turns false.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  template <typename T>
  T take() {
    T value{};
    const Bytes bytes = take_bytes(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  Bytes take_bytes(std::size_t count) {
    if (count > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  /// What is left, up to its first NUL.
  std::string take_text() {
    const Bytes bytes = take_bytes(rest_.size());
    const auto length = std::find(bytes.begin(), bytes.end(), std::byte{0}) - bytes.begin();
    return {reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(length)};
  }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace pmc::source
