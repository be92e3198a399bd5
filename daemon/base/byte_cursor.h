// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace pmc {

using ByteSpan = std::span<const std::byte>;

/// Reads little-endian fields in sequence. A read that passes the end gives zero or nothing, as do all
/// after it, and ok() turns false. So one check serves many reads.
class ByteCursor {
 public:
  explicit ByteCursor(ByteSpan bytes = {}) : rest_(bytes) {}
  explicit ByteCursor(std::string_view bytes) : rest_(std::as_bytes(std::span(bytes))) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }
  [[nodiscard]] ByteSpan rest() const { return rest_; }
  /// For a caller that finds the data malformed.
  void fail() {
    ok_ = false;
    rest_ = rest_.last(0);
  }

  ByteSpan take_bytes(std::uint64_t count) {
    if (count > rest_.size()) fail();
    const ByteSpan taken = rest_.first(std::min<std::uint64_t>(count, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  std::string_view take_text(std::uint64_t count) {
    const ByteSpan bytes = take_bytes(count);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  /// The text up to a NUL, which is passed over, or up to the end.
  std::string_view take_c_string() {
    const std::string_view text = take_text(std::ranges::find(rest_, std::byte{0}) - rest_.begin());
    if (!at_end()) take_bytes(1);
    return text;
  }

  template <typename T>
  T take() {
    T value{};
    if (const ByteSpan bytes = take_bytes(sizeof value); !bytes.empty())
      std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  std::uint8_t take_byte() { return take<std::uint8_t>(); }
  /// Eight bytes if `wide`, and else four.
  std::uint64_t take_word(bool wide) { return wide ? take<std::uint64_t>() : take<std::uint32_t>(); }

  /// LEB128, of ten bytes at most.
  std::uint64_t take_uleb() {
    const std::size_t most = std::min<std::size_t>(rest_.size(), 10);
    std::uint64_t value = 0;
    for (std::size_t at = 0; at < most; ++at) {
      const auto byte = static_cast<std::uint8_t>(rest_[at]);
      value |= std::uint64_t{byte & 0x7FU} << 7 * at;
      if (byte >= 0x80) continue;
      rest_ = rest_.subspan(at + 1);
      return value;
    }
    fail();
    return 0;
  }
  std::int64_t take_sleb() {
    const std::size_t before = left();
    const std::uint64_t value = take_uleb();
    const std::size_t bits = 7 * (before - left());
    const std::size_t unused = ok_ && bits < 64 ? 64 - bits : 0;
    return static_cast<std::int64_t>(value << unused) >> unused;
  }
  /// A length in LEB128, and so many bytes.
  ByteSpan take_block() { return take_bytes(take_uleb()); }

 private:
  ByteSpan rest_;
  bool ok_ = true;
};

}  // namespace pmc
