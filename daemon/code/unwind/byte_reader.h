// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

namespace pmc::unwind {

using Bytes = std::span<const uint8_t>;

/// Reads DWARF's encodings. Past the end it yields zeros and is failed, so one check serves many reads.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] Bytes rest() const { return rest_; }

  void fail() {
    failed_ = true;
    rest_ = rest_.last(0);
  }

  Bytes take(uint64_t size) {
    if (size > rest_.size()) {
      fail();
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <typename Integer>
  Integer fixed() {
    Integer value = 0;
    if (const Bytes bytes = take(sizeof(value)); !bytes.empty())
      std::memcpy(&value, bytes.data(), sizeof(value));
    return value;
  }

  uint8_t byte() { return fixed<uint8_t>(); }
  uint64_t unsigned_leb() { return leb(false); }
  int64_t signed_leb() { return static_cast<int64_t>(leb(true)); }
  Bytes block() { return take(unsigned_leb()); }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t part = byte();
      value |= uint64_t{part & 0x7fU} << shift;
      if (part & 0x80) continue;
      const bool extend = is_signed && (part & 0x40) && shift + 7 < 64;
      return extend ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    fail();
    return 0;
  }

  Bytes rest_;
  bool failed_ = false;
};

}  // namespace pmc::unwind
