// SPDX-License-Identifier: GPL-2.0-or-later
// Takes apart the lines that the kernel writes in /proc.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace pmc::text {

/// Removes and returns the text up to `separator`, and removes that too.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

/// The number that `text` begins with, or 0.
inline std::uint64_t number_in(std::string_view text, int base = 10) {
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

}  // namespace pmc::text
