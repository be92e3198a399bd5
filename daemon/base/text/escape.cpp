// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace pmc::text {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t length = 0;  ///< 0 if the bytes are malformed.
};

Character decode_first(std::string_view bytes) {
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC0 || lead >= 0xF8) return {};
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (bytes.size() < length) return {};
  char32_t code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(bytes[i]);
    if ((next & 0xC0U) != 0x80) return {};
    code = code << 6U | (next & 0x3FU);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallest[length] || code > 0x10FFFF || surrogate) return {};
  return {code, length};
}

bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x061C || code == 0x200E ||
         code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string spelled_out(std::string_view bytes, bool controls) {
  if (std::ranges::all_of(bytes, [](char byte) { return byte >= ' ' && byte <= '~'; }))
    return std::string(bytes);
  std::string result;
  result.reserve(bytes.size());
  while (!bytes.empty()) {
    const Character next = decode_first(bytes);
    const std::string_view taken = bytes.substr(0, next.length == 0 ? 1 : next.length);
    if (next.length != 0 && !(controls && steers_terminal(next.code))) {
      result += taken;
    } else {
      for (const char byte : taken) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    bytes.remove_prefix(taken.size());
  }
  return result;
}

}  // namespace

std::string valid_utf8(std::string_view bytes) {
  return spelled_out(bytes, false);
}

std::string printable(std::string_view bytes) {
  return spelled_out(bytes, true);
}

std::string printable_json(std::string json) {
  const auto plain = [](char byte) { return static_cast<unsigned char>(byte) < 0x7F; };
  if (std::ranges::all_of(json, plain)) return json;
  // JSON's own syntax is plain ASCII, so all other characters stand inside its strings.
  std::string result;
  result.reserve(json.size());
  for (std::string_view rest = json; !rest.empty();) {
    const Character next = decode_first(rest);
    const std::string_view taken = rest.substr(0, next.length == 0 ? 1 : next.length);
    if (next.length == 0) {
      result += fmt::format("\\\\x{:02x}", static_cast<unsigned char>(rest[0]));
    } else if (!plain(rest[0]) && steers_terminal(next.code)) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned>(next.code));
    } else {
      result += taken;
    }
    rest.remove_prefix(taken.size());
  }
  return result;
}

std::string shell_word(std::string_view bytes) {
  const auto is_plain = [](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
           std::string_view("%+,-./:=@_").find(byte) != std::string_view::npos;
  };
  if (!bytes.empty() && std::ranges::all_of(bytes, is_plain)) return std::string(bytes);
  std::string word = "'";
  for (const char byte : bytes) word += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return word + "'";
}

std::string csv_field(std::string_view bytes) {
  std::string field = printable(bytes);
  const std::size_t first = field.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(field[first]) != std::string_view::npos) {
    field.insert(0, 1, '\'');
  }
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char c : field) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace pmc::text
