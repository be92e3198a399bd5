// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "base/model/error.h"
#include "base/text/quantity.h"

namespace pmc::text {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::uint64_t kSmallestBareSize = 1U << 20U;

/// Its runs of letters, in lower case.
std::vector<std::string> units_in(std::string_view text) {
  std::vector<std::string> units;
  bool within = false;
  for (const unsigned char byte : text) {
    const bool letter = std::isalpha(byte) != 0 || byte > '~';
    if (letter && !within) units.emplace_back();
    if (letter) units.back() += static_cast<char>(std::tolower(byte));
    within = letter || (within && byte == '_');
  }
  return units;
}

bool has_unit(const std::vector<std::string>& units, std::initializer_list<std::string_view> spellings) {
  return std::ranges::find_first_of(units, spellings) != units.end();
}

/// What comes before its first letter.
std::string_view number_of(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_first_not_of("0123456789._"));
}

void refuse_grouping(std::string_view text) {
  if (!may_group_thousands(text)) return;
  throw UsageError(fmt::format("the point in '{}' may mark thousands or a fraction", text),
                   "write thousands without it, as in 1500, and a fraction as in 1.5");
}

/// The days in the only unit, if that is months or years.
int days_in_calendar_unit(const std::vector<std::string>& units) {
  if (units.size() != 1) return 0;
  if (has_unit(units, {"mo", "month", "months"})) return 31;
  return has_unit(units, {"y", "yr", "year", "years"}) ? 366 : 0;
}

}  // namespace

bool may_group_thousands(std::string_view text) {
  for (std::size_t at = text.find('.'); at != std::string_view::npos; at = text.find('.', at + 1)) {
    const std::size_t first = text.substr(0, at).find_last_not_of(kDecimalDigits) + 1;
    const std::size_t end = std::min(text.find_first_not_of(kDecimalDigits, at + 1), text.size());
    if (first < at && at - first <= 3 && text[first] != '0' && end - at == 4) return true;
  }
  return false;
}

Nanos parse_retention(std::string_view text) {
  refuse_grouping(text);
  const std::vector<std::string> units = units_in(text);
  const int days = days_in_calendar_unit(units);
  std::string spelled(text);
  if (days > 0) {
    const std::size_t unit = spelled.find_first_of("mMyY");
    spelled.erase(unit + 1, units[0].size() - 1);
    spelled[unit] = 'd';
  }
  Nanos duration = 0;
  try {
    duration = parse_duration(spelled);
    if (days > 0 && __builtin_mul_overflow(duration, days, &duration)) throw UsageError("it is too long");
  } catch (const UsageError&) {
    throw UsageError(fmt::format("'{}' is not a duration", text),
                     "write one like 90min, 12h, 30d, 6months or 1y");
  }
  const std::string_view number = number_of(text);
  if (units.empty()) {
    throw UsageError(fmt::format("'{}' has no unit, and history depends on it", text),
                     duration == 0
                         ? "write 0s for none, or a long time such as 100y for all"
                         : fmt::format("write {0}d for days, {0}h for hours or {0}s for seconds", number));
  }
  // Beside hours or seconds, "m" can only be minutes.
  if (has_unit(units, {"m", "ms"}) && !has_unit(units, {"h", "s"})) {
    throw UsageError(fmt::format("'{}' may be meant as months, and history depends on it", text),
                     fmt::format("write {0}months, or {0}min for minutes", units.size() == 1 ? number : "6"));
  }
  return duration;
}

std::uint64_t parse_size_limit(std::string_view text) {
  refuse_grouping(text);
  const std::uint64_t size = parse_size(text);
  std::vector<std::string> units = units_in(text);
  std::erase(units, "e");  // Of an exponent.
  if (!units.empty() || size >= kSmallestBareSize) return size;
  throw UsageError(fmt::format("'{}' has no unit, and history depends on it", text),
                   fmt::format("write {0}MiB or {0}GiB, or {0}B for bytes", size));
}

}  // namespace pmc::text
