// SPDX-License-Identifier: GPL-2.0-or-later
// Takes text apart: the lines that the kernel writes in /proc, and numbers that people type.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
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

/// Nothing unless all of `text` is one number. `base` is only for integers.
template <typename Number, typename... Base>
std::optional<Number> as_number(std::string_view text, Base... base) {
  Number value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace pmc::text
