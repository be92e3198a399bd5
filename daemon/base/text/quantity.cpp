// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/model/error.h"
#include "base/text/fields.h"
#include "base/text/limits.h"

namespace pmc::text {
namespace {

/// The spellings of a unit, each between spaces.
struct Suffix {
  std::string_view spellings;
  std::int64_t factor;
};

constexpr auto kTimeUnits = std::to_array<Suffix>({
    {" ns ", 1},
    {" us \u00b5s ", 1000},
    {" ms msec millisecond milliseconds ", kMillisecond},
    {" s sec secs second seconds ", kSecond},
    {" m min mins minute minutes ", kMinute},
    {" h hr hrs hour hours ", kHour},
    {" d day days ", kDay},
    {" w week weeks ", 7 * kDay},
});
constexpr auto kCountUnits = std::to_array<Suffix>({
    {"  hz ", 1},
    {" k khz ", 1000},
    {" m ", 1'000'000},
    {" g ", 1'000'000'000},
});
constexpr auto kSizeUnits = std::to_array<Suffix>({
    {"  b byte bytes ", 1},
    {" kb ", 1000},
    {" mb ", 1'000'000},
    {" gb ", 1'000'000'000},
    {" tb ", 1'000'000'000'000},
    {" k kib ", 1LL << 10},
    {" m mib ", 1LL << 20},
    {" g gib ", 1LL << 30},
    {" t tib ", 1LL << 40},
});

constexpr long double kLargestQuantity = 9e18L;

bool in_number(char c) {
  return c == '.' || std::isdigit(static_cast<unsigned char>(c)) != 0;
}

/// Lower case, without the blanks and underscores that people put in and between numbers.
std::string compacted(std::string_view text) {
  std::string result;
  bool parted = false;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isspace(byte) != 0) {
      parted = !result.empty();
    } else if (c != '_') {
      if (parted && in_number(c) == in_number(result.back())) return "";  // "1 5" is not 15, nor "m s" ms.
      parted = false;
      result += static_cast<char>(std::tolower(byte));
    }
  }
  return result;
}

/// Takes one number and its unit from the front of `rest`.
std::optional<long double> take_term(std::string_view& rest, std::span<const Suffix> units) {
  if (rest.empty() || !in_number(rest[0])) return {};
  long double number = 0;
  const auto [stop, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc()) return {};
  rest.remove_prefix(static_cast<std::size_t>(stop - rest.data()));
  const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789."));
  rest.remove_prefix(unit.size());
  const std::string spaced = fmt::format(" {} ", unit);
  for (const Suffix& suffix : units) {
    if (suffix.spellings.find(spaced) != std::string_view::npos) return number * suffix.factor;
  }
  return {};
}

std::optional<long double> whole_term(std::string_view text, std::span<const Suffix> units) {
  const auto value = take_term(text, units);
  return text.empty() && value && *value <= kLargestQuantity ? value : std::nullopt;
}

}  // namespace

Nanos parse_duration(std::string_view text) {
  std::string compact = compacted(text);
  if (!compact.empty() && compact.find_first_not_of("0123456789.") == std::string::npos) compact += 's';
  std::string_view rest = compact;
  long double sum = 0;
  do {
    const auto term = take_term(rest, kTimeUnits);
    if (!term || (sum += *term) > kLargestQuantity) {
      throw UsageError(fmt::format("'{}' is not a duration", text),
                       "write one like 500ms, 10s, 15m, 2h or 30d");
    }
  } while (!rest.empty());
  return std::llround(sum);
}

std::uint64_t parse_count(std::string_view text) {
  const std::string compact = compacted(text);
  const bool grouped = std::ranges::all_of(compact, in_number) && may_group_thousands(compact);
  if (compact.starts_with("0x")) {
    if (const auto value = as_number<std::uint64_t>(compact.substr(2), 16)) return *value;
  } else if (const auto value = whole_term(compact, kCountUnits);
             value && !grouped && std::fabs(*value - std::round(*value)) < 1e-6L) {
    return static_cast<std::uint64_t>(std::llround(*value));
  }
  throw UsageError(fmt::format("'{}' is not a whole number", text), "write one like 997, 10k or 2.5M");
}

std::uint64_t parse_size(std::string_view text) {
  if (const auto value = whole_term(compacted(text), kSizeUnits)) {
    return static_cast<std::uint64_t>(std::llround(*value));
  }
  throw UsageError(fmt::format("'{}' is not a size", text), "write one like 4096, 500MB or 1GiB");
}

double parse_percent(std::string_view text) {
  const double percent = as_number<double>(text.substr(0, text.find_last_not_of("% ") + 1)).value_or(-1);
  if (!std::isfinite(percent) || percent < 0) {
    throw UsageError(fmt::format("'{}' is not a percentage", text), "write one like 10 or 2.5%");
  }
  return percent;
}

std::string format_duration(Nanos duration) {
  const double seconds = static_cast<double>(duration) / kSecond;
  if (duration > 0 && duration < 10 * kMillisecond) return fmt::format("{:.2f} ms", seconds * 1000);
  if (duration < kSecond) return fmt::format("{} ms", duration / kMillisecond);
  if (duration < kMinute) return fmt::format("{:.1f} s", seconds);
  if (duration < kHour) return fmt::format("{}m {:02}s", duration / kMinute, duration % kMinute / kSecond);
  if (duration < kDay) return fmt::format("{}h {:02}m", duration / kHour, duration % kHour / kMinute);
  return fmt::format("{}d {:02}h", duration / kDay, duration % kDay / kHour);
}

}  // namespace pmc::text
