// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/civil_time.h"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <span>

#include "model/error.h"

namespace pmc::query {
namespace {

constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});
/// In order from 1 January 1970.
constexpr auto kWeekdays = std::to_array<std::string_view>(
    {"thursday", "friday", "saturday", "sunday", "monday", "tuesday", "wednesday"});
constexpr int kFirstYear = 1969;
constexpr int kLastYear = 2200;

/// Each function that fails takes nothing. A copy remembers a place to come back to.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::optional<int> number(std::size_t fewest, std::size_t most) {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    if (digits.size() < fewest || digits.size() > most) return std::nullopt;
    int value = 0;
    for (const char digit : digits) value = value * 10 + (digit - '0');
    rest_.remove_prefix(digits.size());
    return value;
  }

  /// One of `names`, whole or by its first three letters or more.
  std::optional<int> name(std::span<const std::string_view> names) {
    const std::string_view word = rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (word.size() >= 3 && names[index].starts_with(word) && take(word)) return static_cast<int>(index);
    }
    return std::nullopt;
  }

  void skip_blanks() {
    while (take(" ") || take(",")) {
    }
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool before(std::string_view word) const { return rest_.starts_with(word); }

 private:
  std::string_view rest_;
};

int year_of(std::int64_t day) {
  return static_cast<int>(std::chrono::year_month_day(std::chrono::sys_days(std::chrono::days(day))).year());
}

std::int64_t day_number(int year, int month, int day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (!date.ok() || year < kFirstYear || year > kLastYear) {
    throw UsageError(fmt::format("there is no date {}-{:02}-{:02}", year, month, day),
                     fmt::format("write YEAR-MONTH-DAY, from {} to {}", kFirstYear + 1, kLastYear));
  }
  return std::chrono::sys_days(date).time_since_epoch().count();
}

/// Without a year, the last time that the date came round.
std::int64_t latest_day(std::optional<int> year, int month, int day, std::int64_t today) {
  if (year) return day_number(*year, month, day);
  const std::int64_t this_year = day_number(year_of(today), month, day);
  return this_year <= today ? this_year : day_number(year_of(today) - 1, month, day);
}

/// "24/12/2026" or "12/24": only the numbers can tell which of them is the month.
std::int64_t day_in_either_order(int first, int second, std::optional<int> year, std::int64_t today) {
  if (first <= 12 && second <= 12 && first != second) {
    throw UsageError(fmt::format("the date is ambiguous: {} or {} could be the month", first, second),
                     fmt::format("write {0}-{1:02}-{2:02} or {0}-{2:02}-{1:02}",
                                 year.value_or(year_of(today)), first, second));
  }
  return latest_day(year, std::min(first, second), std::max(first, second), today);
}

std::optional<std::int64_t> take_numeric_date(Scanner& scanner, std::int64_t today) {
  for (const std::string_view mark : {"-", "/", "."}) {
    Scanner next = scanner;
    const auto first = next.number(1, 4);
    const auto second = first && next.take(mark) ? next.number(1, 2) : std::nullopt;
    if (!first || !second) continue;
    const auto third = next.take(mark) ? next.number(1, 4) : std::nullopt;
    if (!third && (*first > 31 || mark == ".")) continue;
    scanner = next;
    if (*first > 31) return day_number(*first, *second, third.value_or(0) > 31 ? 0 : third.value_or(0));
    if (third && *third < 100) {
      throw UsageError("the date is ambiguous: its first or its last number could be the year",
                       "write it like 2026-12-24");
    }
    return day_in_either_order(*first, *second, third, today);
  }
  return std::nullopt;
}

/// "24 dec 2026" or "december 24".
std::optional<std::int64_t> take_worded_date(Scanner& scanner, std::int64_t today) {
  Scanner next = scanner;
  auto day = next.number(1, 2);
  next.skip_blanks();
  const auto month = next.name(kMonths);
  next.skip_blanks();
  if (!day) day = next.number(1, 2);
  if (!month || !day || next.before(":")) return std::nullopt;
  next.skip_blanks();
  const auto year = next.number(4, 4);
  scanner = next;
  return latest_day(year, *month + 1, *day, today);
}

std::optional<std::int64_t> take_day(Scanner& scanner, std::int64_t today) {
  if (scanner.take("today")) return today;
  if (scanner.take("yesterday")) return today - 1;
  const auto weekday = scanner.name(kWeekdays);
  scanner.skip_blanks();
  if (const auto day = take_numeric_date(scanner, today)) return day;
  if (const auto day = take_worded_date(scanner, today)) return day;
  if (weekday) return today - (today - *weekday) % 7;
  return std::nullopt;
}

Nanos take_fraction(Scanner& scanner) {
  Nanos fraction = 0;
  if (!scanner.take(".") && !scanner.take(",")) return 0;
  for (Nanos unit = kSecond / 10;; unit /= 10) {
    char digit = '0';
    while (digit <= '9' && !scanner.take({&digit, 1})) ++digit;
    if (digit > '9') return fraction;
    fraction += unit * (digit - '0');
  }
}

std::optional<Nanos> take_clock(Scanner& scanner) {
  Scanner next = scanner;
  const auto hour = next.number(1, 2);
  const bool has_minutes = next.take(":");
  const auto minute = has_minutes ? next.number(2, 2) : 0;
  const auto second = has_minutes && next.take(":") ? next.number(2, 2) : 0;
  if (!hour || !minute || !second) return std::nullopt;
  const Nanos rest = *minute * kMinute + *second * kSecond + (has_minutes ? take_fraction(next) : 0);
  next.skip_blanks();
  const bool morning = next.take("am");
  const bool evening = !morning && next.take("pm");
  if (!has_minutes && !morning && !evening) return std::nullopt;
  const bool twelve_hours = morning || evening;
  if (*minute > 59 || *second > 60 || *hour * kHour + rest > kDay || (twelve_hours && *hour > 12)) {
    throw UsageError(fmt::format("there is no such time of day as {}:{:02}:{:02}", *hour, *minute, *second),
                     "write one like 03:10 or 15:10:30");
  }
  scanner = next;
  return (twelve_hours ? *hour % 12 + (evening ? 12 : 0) : *hour) * kHour + rest;
}

std::optional<Nanos> take_zone(Scanner& scanner) {
  const bool universal = scanner.take("utc") || scanner.take("gmt") || scanner.take("z");
  Scanner next = scanner;
  const int sign = next.take("-") ? -1 : static_cast<int>(next.take("+"));
  std::optional<int> hours_and_minutes = next.number(4, 4);
  if (const auto hours = hours_and_minutes ? std::nullopt : next.number(1, 2)) {
    hours_and_minutes = *hours * 100 + (next.take(":") ? next.number(2, 2).value_or(99) : 0);
  }
  if (sign == 0 || !hours_and_minutes || *hours_and_minutes > 1800 || *hours_and_minutes % 100 > 59) {
    return universal ? std::optional<Nanos>(0) : std::nullopt;
  }
  scanner = next;
  return sign * (*hours_and_minutes / 100 * kHour + *hours_and_minutes % 100 * kMinute);
}

}  // namespace

std::optional<CivilTime> parse_civil_time(std::string_view text, std::int64_t today) {
  Scanner scanner(text);
  CivilTime time;
  time.day = take_day(scanner, today);
  scanner.skip_blanks();
  if (time.day && !scanner.take("at ")) scanner.take("t");
  time.clock = take_clock(scanner);
  scanner.skip_blanks();
  time.zone = take_zone(scanner);
  scanner.skip_blanks();
  if (!time.day) time.day = take_day(scanner, today);
  if (!scanner.at_end() || (!time.day && !time.clock)) return std::nullopt;
  return time;
}

}  // namespace pmc::query
