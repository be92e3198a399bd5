// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/time/civil_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "base/model/error.h"
#include "base/text/calendar.h"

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

  [[nodiscard]] std::string_view word() const {
    return rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  }
  /// Unlike take(), it does not take the start of a longer word.
  bool take_word(std::string_view whole) { return word() == whole && take(whole); }

  /// One of `names`, whole or by its first three letters or more, which a full stop may follow.
  std::optional<int> name(std::span<const std::string_view> names) {
    const std::string_view typed = word();
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (typed.size() < 3 || !names[index].starts_with(typed)) continue;
      take(typed);
      take(".");
      return static_cast<int>(index);
    }
    return std::nullopt;
  }

  /// Returns whether there were any.
  bool skip_blanks() {
    const std::size_t before = rest_.size();
    while (take(" ") || take(",")) {
    }
    return rest_.size() < before;
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool before(std::string_view word) const { return rest_.starts_with(word); }

 private:
  std::string_view rest_;
};

struct Date {
  std::optional<int> year;
  int month = 0;
  int day = 0;
};

/// The parts of a time, as they were typed.
struct Parts {
  std::optional<int> days_ago;
  std::optional<int> weekday;
  std::optional<Date> date;
  std::optional<Nanos> clock;
  bool has_seconds = false;
  bool iso = false;  ///< A T joins the date and the clock.
  std::optional<Nanos> zone;
  std::string_view zone_name;

  [[nodiscard]] bool has_day() const { return days_ago || weekday || date; }
};

int year_of(std::int64_t day) {
  return static_cast<int>(std::chrono::year_month_day(std::chrono::sys_days(std::chrono::days(day))).year());
}

std::optional<std::int64_t> day_number(int year, int month, int day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (day > 31 || !date.ok() || year < kFirstYear || year > kLastYear) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

/// Without a year, the last time that the date came round.
std::int64_t latest_day(const Date& date, std::int64_t today) {
  constexpr int kLongestWaitForALeapDay = 8;
  const int year = date.year.value_or(year_of(today));
  for (int back = 0; back <= (date.year ? 0 : kLongestWaitForALeapDay); ++back) {
    const auto day = day_number(year - back, date.month, date.day);
    if (day && (date.year || *day <= today)) return *day;
  }
  throw UsageError(fmt::format("there is no date {}-{:02}-{:02}", year, date.month, date.day),
                   fmt::format("write YEAR-MONTH-DAY, from {} to {}", kFirstYear + 1, kLastYear));
}

/// "24/12/2026" or "12/24": only the numbers can tell which of them is the month.
Date date_in_either_order(int first, int second, std::optional<int> year, std::int64_t today) {
  if (first <= 12 && second <= 12 && first != second) {
    throw UsageError(fmt::format("the date is ambiguous: {} or {} could be the month", first, second),
                     fmt::format("write {0}-{1:02}-{2:02} or {0}-{2:02}-{1:02}",
                                 year.value_or(year_of(today)), first, second));
  }
  return {year, std::min(first, second), std::max(first, second)};
}

std::optional<Date> take_numeric_date(Scanner& scanner, std::int64_t today) {
  for (const std::string_view mark : {"-", "/", "."}) {
    Scanner next = scanner;
    const auto first = next.number(1, 4);
    const auto second = first && next.take(mark) ? next.number(1, 2) : std::nullopt;
    if (!first || !second || next.before(":")) continue;
    const bool goes_on = next.take(mark);
    const auto third = goes_on ? next.number(1, 4) : std::nullopt;
    if (!third && (goes_on || *first > 31 || mark == ".")) continue;
    scanner = next;
    if (*first > 31) return Date{*first, *second, third.value_or(0)};
    if (third && *third < 100) {
      throw UsageError("the date is ambiguous: its first or its last number could be the year",
                       "write it like 2026-12-24");
    }
    return date_in_either_order(*first, *second, third, today);
  }
  return std::nullopt;
}

/// "24 dec 2026" or "december 24".
std::optional<Date> take_worded_date(Scanner& scanner) {
  Scanner next = scanner;
  auto day = next.number(1, 2);
  if (day) next.take(".");
  next.skip_blanks();
  const auto month = next.name(kMonths);
  next.skip_blanks();
  if (!day) day = next.number(1, 2);
  if (!month || !day || next.before(":")) return std::nullopt;
  scanner = next;
  next.skip_blanks();
  const auto year = next.number(4, 4);
  if (year) scanner = next;
  return Date{year, *month + 1, *day};
}

void take_day(Scanner& scanner, Parts& parts, std::int64_t today) {
  if (scanner.take_word("today")) {
    parts.days_ago = 0;
  } else if (scanner.take_word("yesterday")) {
    parts.days_ago = 1;
  } else {
    parts.weekday = scanner.name(kWeekdays);
    if (parts.weekday) scanner.skip_blanks();
    parts.date = take_numeric_date(scanner, today);
    if (!parts.date) parts.date = take_worded_date(scanner);
  }
}

Nanos take_fraction(Scanner& scanner) {
  Nanos fraction = 0;
  Scanner next = scanner;
  if (!next.take(".") && !next.take(",")) return 0;
  for (Nanos unit = kSecond / 10;; unit /= 10) {
    char digit = '0';
    while (digit <= '9' && !next.take({&digit, 1})) ++digit;
    if (digit > '9') return fraction;
    fraction += unit * (digit - '0');
    scanner = next;
  }
}

Nanos time_of_day(int hour, int minute, int second) {
  const Nanos time = hour * kHour + minute * kMinute + second * kSecond;
  if (minute > 59 || second > 60 || time > kDay) {
    throw UsageError(fmt::format("there is no such time of day as {}:{:02}:{:02}", hour, minute, second),
                     "write one like 03:10 or 15:10:30");
  }
  return time;
}

void take_clock(Scanner& scanner, Parts& parts) {
  Scanner next = scanner;
  auto hour = next.number(1, 2);
  const bool has_minutes = next.take(":");
  const auto minute = has_minutes ? next.number(2, 2) : 0;
  const bool has_seconds = has_minutes && next.take(":");
  const auto second = has_seconds ? next.number(2, 2) : 0;
  if (!hour || !minute || !second) return;
  const Nanos fraction = has_seconds ? take_fraction(next) : 0;
  Scanner after = next;
  after.skip_blanks();
  if (const bool morning = after.take_word("am"); morning || after.take_word("pm")) {
    if (*hour > 12) throw UsageError("am and pm follow hours up to 12", "write one like 3pm or 15:00");
    hour = *hour % 12 + (morning ? 0 : 12);
    next = after;
  } else if (!has_minutes && !parts.iso) {
    return;
  }
  parts.clock = time_of_day(*hour, *minute, *second) + fraction;
  parts.has_seconds = has_seconds;
  scanner = next;
}

/// "20261224t031000" of ISO 8601, or "20261224-031000" as in the name of a dated report.
bool take_compact_time(Scanner& scanner, Parts& parts) {
  Scanner next = scanner;
  const auto date = next.number(8, 8);
  const auto clock = date && (next.take("t") || next.take("-")) ? next.number(6, 6) : std::nullopt;
  if (!date || !clock) return false;
  parts.date = Date{*date / 10000, *date / 100 % 100, *date % 100};
  parts.clock = time_of_day(*clock / 10000, *clock / 100 % 100, *clock % 100) + take_fraction(next);
  parts.iso = parts.has_seconds = true;
  scanner = next;
  return true;
}

struct Offset {
  Nanos ahead = 0;
  bool four_digits = false;  ///< It is written like "-0500".
};

/// Only one that a zone can have.
std::optional<Offset> take_offset(Scanner& scanner) {
  Scanner next = scanner;
  const int sign = next.take("-") ? -1 : static_cast<int>(next.take("+"));
  const auto joined = next.number(4, 4);
  const auto hours = joined ? *joined / 100 : next.number(1, 2);
  const auto minutes = joined ? *joined % 100 : next.take(":") ? next.number(2, 2) : 0;
  if (sign == 0 || !hours || !minutes || *minutes > 45 || *minutes % 15 != 0 ||
      *hours > (sign < 0 ? 12 : 14)) {
    return std::nullopt;
  }
  scanner = next;
  return Offset{sign * (*hours * kHour + *minutes * kMinute), joined.has_value()};
}

/// A minus sign may as well begin the end of a range, as in "03:00-04:00".
void take_zone(Scanner& scanner, Parts& parts) {
  const bool apart = scanner.skip_blanks();
  if (scanner.take_word("utc") || scanner.take_word("gmt") || scanner.take_word("z")) {
    Scanner next = scanner;
    const auto offset = take_offset(next);
    parts.zone = offset ? offset->ahead : 0;
    if (offset) scanner = next;
    return;
  }
  Scanner next = scanner;
  const bool minus = next.before("-");
  const auto offset = take_offset(next);
  if (!offset || next.before(":") || next.word() == "am" || next.word() == "pm") return;
  const bool as_programs_print = parts.iso || offset->four_digits || (parts.date && parts.has_seconds);
  if (minus && !as_programs_print && !(apart && parts.clock)) {
    if (parts.clock && !parts.has_day() && !parts.has_seconds) return;
    throw UsageError("what follows the minus sign could be a zone or the end of a range",
                     "write a zone like '03:10 -0500', and a range like '03:10 to 05:00'");
  }
  parts.zone = offset->ahead;
  scanner = next;
}

/// Any short word that is no other part of a time. The caller finds out whether the local zone has it.
void take_zone_name(Scanner& scanner, Parts& parts) {
  Scanner next = scanner;
  const std::string_view word = next.word();
  if (!parts.clock || word.size() < 3 || word.size() > 5 || word == "today" || word == "ago" ||
      next.name(kWeekdays) || next.name(kMonths)) {
    return;
  }
  scanner.take(word);
  if (parts.zone != 0 || (word != "utc" && word != "gmt")) parts.zone_name = word;
}

/// `date` prints the year last, and git before the zone.
void take_late_year(Scanner& scanner, Parts& parts) {
  Scanner next = scanner;
  next.skip_blanks();
  if (!parts.clock || !parts.date || parts.date->year) return;
  parts.date->year = next.number(4, 4);
  if (parts.date->year) scanner = next;
}

std::optional<std::int64_t> day_of(const Parts& parts, WallTime now) {
  const std::int64_t today = day_in_zone(now, std::nullopt);
  if (parts.days_ago) return today - *parts.days_ago;
  const auto weekday_of = [](std::int64_t day) { return static_cast<std::size_t>((day % 7 + 7) % 7); };
  if (!parts.date) {
    if (!parts.weekday) return std::nullopt;
    return today - static_cast<std::int64_t>(weekday_of(today - *parts.weekday));
  }
  const std::int64_t day = latest_day(*parts.date, std::max(today, day_in_zone(now, parts.zone)));
  if (parts.weekday && weekday_of(day) != static_cast<std::size_t>(*parts.weekday)) {
    throw UsageError(fmt::format("the weekday is wrong: {}-{:02}-{:02} is a {}", year_of(day),
                                 parts.date->month, parts.date->day, kWeekdays.at(weekday_of(day))),
                     "correct the date, or leave the weekday out");
  }
  return day;
}

}  // namespace

std::int64_t day_in_zone(WallTime time, std::optional<Nanos> zone) {
  return round_down(time + zone.value_or(text::zone_offset(time)), kDay) / kDay;
}

std::optional<CivilTime> parse_civil_time(std::string_view text, WallTime now) {
  const std::int64_t today = day_in_zone(now, std::nullopt);
  Scanner scanner(text);
  Parts parts;
  if (!take_compact_time(scanner, parts)) {
    take_day(scanner, parts, today);
    Scanner next = scanner;
    next.skip_blanks();
    parts.iso = parts.date && next.take_word("t");
    const bool needs_clock = parts.iso || (parts.has_day() && next.take("at "));
    take_clock(next, parts);
    if (parts.clock) scanner = next;
    if (!parts.clock && (needs_clock || !parts.has_day())) return std::nullopt;
  }
  take_late_year(scanner, parts);
  take_zone(scanner, parts);
  scanner.skip_blanks();
  take_zone_name(scanner, parts);
  take_late_year(scanner, parts);
  scanner.skip_blanks();
  if (!parts.has_day()) take_day(scanner, parts, today);
  if (!scanner.at_end()) return std::nullopt;
  return CivilTime{day_of(parts, now), parts.clock, parts.zone, std::string(parts.zone_name)};
}

}  // namespace pmc::query
