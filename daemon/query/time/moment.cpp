// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/time/moment.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <utility>

#include "base/model/error.h"
#include "base/text/calendar.h"
#include "base/text/fields.h"
#include "base/text/quantity.h"
#include "query/time/civil_time.h"

namespace pmc::query {
namespace {

constexpr std::string_view kMarkPrefix = "mark:";
constexpr Nanos kClockSkew = kMinute;
constexpr long double kLatestEpoch = 7e9L;

std::string_view without_outer_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char c : text) lower += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

/// With one plain blank for each run of blanks, the no-break ones of printed times included.
std::string with_plain_blanks(std::string_view text) {
  constexpr auto kBlanks = std::to_array<std::string_view>({" ", "\t", "\u00a0", "\u202f"});
  std::string plain;
  while (!text.empty()) {
    const auto* blank =
        std::ranges::find_if(kBlanks, [&](std::string_view one) { return text.starts_with(one); });
    if (blank == kBlanks.end()) {
      plain += text.front();
    } else if (!plain.ends_with(' ')) {
      plain += ' ';
    }
    text.remove_prefix(blank == kBlanks.end() ? 1 : blank->size());
  }
  return plain;
}

/// "CST" is three zones and "IST" three more, so only the local zone can say what one means.
WallTime in_named_zone(const std::vector<WallTime>& moments, const CivilTime& time) {
  for (const WallTime moment : moments) {
    const bool offset_agrees = time.zone.value_or(text::zone_offset(moment)) == text::zone_offset(moment);
    if (offset_agrees && lower_case(text::format_local(moment, "%Z")) == time.zone_name) return moment;
  }
  throw UsageError(fmt::format("'{}' is neither UTC nor the local zone, which is {} at that time",
                               time.zone_name, text::format_local(moments.front(), "%Z")),
                   "give a zone as its offset, like +0100, or set TZ");
}

WallTime on_day(std::int64_t day, const CivilTime& time) {
  const WallTime shown = day * kDay + time.clock.value_or(0);
  const std::vector<WallTime> moments =
      time.zone ? std::vector{shown - *time.zone} : text::moments_showing(shown);
  if (!time.zone_name.empty() && !moments.empty()) return in_named_zone(moments, time);
  if (moments.size() == 1) return moments[0];
  // Where the clocks change at midnight, a day still has a start.
  if (!time.clock) return shown - text::zone_offset(shown - kDay);
  if (moments.empty()) {
    throw UsageError("that time never came, since the clocks went forward over it",
                     "choose a time before or after the change");
  }
  throw UsageError("that time is ambiguous: it came twice, since the clocks went back",
                   fmt::format("write {} or {}", text::iso_time(moments[0]), text::iso_time(moments[1])));
}

bool comes_after(std::int64_t day, const CivilTime& time, WallTime moment) {
  return day * kDay + time.clock.value_or(0) > moment + time.zone.value_or(text::zone_offset(moment));
}

WallTime parse_epoch(std::string_view digits) {
  const long double seconds = text::as_number<long double>(digits).value_or(-1);
  if (!(seconds >= 0 && seconds <= kLatestEpoch)) {
    throw UsageError("that is no number of seconds since 1970", "write one like @1798081800");
  }
  return std::llround(seconds * kSecond);
}

/// Ten digits, as journalctl and traces print them. One that begins with 2 could be a date and an hour.
bool is_bare_epoch(std::string_view text) {
  constexpr std::size_t kDigits = 10;
  return text.find_first_not_of("0123456789.") == std::string_view::npos &&
         std::min(text.size(), text.find('.')) == kDigits && (text[0] == '1' || text.size() > kDigits);
}

Nanos parse_age(std::string_view typed) {
  const std::string lower = lower_case(typed);
  std::string_view text = lower;
  if (text.ends_with("ago")) text.remove_suffix(3);
  if (text.starts_with('-')) text.remove_prefix(1);
  text = without_outer_blanks(text);
  if (!text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos) {
    throw UsageError("a bare number is ambiguous",
                     fmt::format("write {0}m for minutes ago, @{0} for seconds since 1970, or HH:MM", text));
  }
  Nanos age = 0;
  try {
    age = text::parse_duration(text);
  } catch (const UsageError&) {
    throw UsageError("that is not a time",
                     "write one like 03:10, 'yesterday 14:00', '2026-12-24 03:10', 15m, @EPOCH or mark:NAME");
  }
  const std::size_t unit = typed.find('M');
  if (unit != std::string_view::npos && std::isalpha(static_cast<unsigned char>(lower[unit + 1])) == 0) {
    throw UsageError("M could be minutes or months", "write m for minutes, or give days, like 180d");
  }
  return age;
}

/// Drops what only repeats the time: systemctl's "; 2h 5min ago", and a report's ", 10 s sampled, 1 gap".
std::string_view without_remark(std::string_view text) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"us",    "ms",     "s",    "min",   "h", "d",  "day", "days",    "week", "weeks",
       "month", "months", "year", "years", "m", "ns", "ago", "sampled", "gap",  "gaps"});
  const std::size_t sampled = text.find(" sampled");
  const std::size_t start = text.ends_with(" ago")              ? text.find(';')
                            : sampled != std::string_view::npos ? text.rfind(", ", sampled)
                                                                : sampled;
  if (start == std::string_view::npos) return text;
  for (std::string_view rest = text.substr(start + 1); !rest.empty();) {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of("0123456789., ")));
    const std::string_view word = rest.substr(0, rest.find_first_of("0123456789., "));
    if (std::ranges::find(kWords, word) == kWords.end()) return text;
    rest.remove_prefix(word.size());
  }
  return text.substr(0, start);
}

class RangeParser {
 public:
  RangeParser(WallTime now, const MarkFinder& find_marks, const RangeNames& names)
      : now_(now), find_marks_(find_marks), names_(names) {}

  /// `may_be_range` if no end is given apart.
  void parse_start(std::string_view typed, bool may_be_range) {
    with_name_in_errors(names_.since, typed, [&](const std::string& text) {
      const auto ends = split_range(text);
      if (!ends) {
        start_ = parse_one(text);
        // The last 15 minutes do not include what a clock that ran ahead has dated next month.
        if (met_age_) end_ = now_ + kClockSkew;
        return;
      }
      if (!may_be_range) throw is_a_range(*ends);
      auto first = civil_time(ends->first);
      const auto second = civil_time(ends->second);
      // A zone at the end is that of both.
      if (first && second && !first->zone && first->zone_name.empty()) {
        first->zone = second->zone;
        first->zone_name = second->zone_name;
      }
      start_ = first ? on_calendar(*first) : parse_one(ends->first);
      end_ = parse_one(ends->second);
    });
  }

  /// Call it after parse_start(): the end is read in the light of the start.
  void parse_end(std::string_view typed) {
    with_name_in_errors(names_.until, typed, [&](const std::string& text) {
      if (const auto ends = split_range(text)) throw is_a_range(*ends);
      end_ = parse_one(text);
    });
  }

  [[nodiscard]] Range range() const { return {start_.value_or(INT64_MIN), end_.value_or(INT64_MAX)}; }

 private:
  using Ends = std::pair<std::string, std::string>;

  template <typename Parse>
  static void with_name_in_errors(const std::string& name, std::string_view typed, const Parse& parse) {
    try {
      const std::string_view text = without_outer_blanks(typed);
      parse(is_mark(text) ? std::string(text) : std::string(without_remark(with_plain_blanks(text))));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{} '{}': {}", name, typed, error.what()));
    }
  }

  static bool is_mark(std::string_view text) { return lower_case(text).starts_with(kMarkPrefix); }

  [[nodiscard]] UsageError is_a_range(const Ends& ends) const {
    return {"that is a range, where one time is needed",
            fmt::format("write {} '{}' {} '{}'", names_.since, ends.first, names_.until, ends.second)};
  }

  [[nodiscard]] std::optional<CivilTime> civil_time(std::string_view text) const {
    if (auto printed = parse_locale_time(text, now_)) return printed;
    return parse_civil_time(lower_case(text), now_);
  }

  /// A bare hyphen between two times of day is refused, since other programs take it for a zone.
  [[nodiscard]] std::optional<Ends> split_range(const std::string& text) const {
    if (is_mark(text)) return std::nullopt;
    const auto cut = [&](std::size_t at, std::size_t size) {
      return Ends(without_outer_blanks(text.substr(0, at)), without_outer_blanks(text.substr(at + size)));
    };
    for (const std::string_view mark : {" to ", " - ", "..", "\u2013"}) {
      if (const std::size_t at = text.find(mark); at != std::string::npos) return cut(at, mark.size());
    }
    if (civil_time(text)) return std::nullopt;
    const auto has_clock = [&](const std::string& part) {
      const bool may = part.find(':') != std::string::npos || lower_case(part).ends_with('m');
      const auto time = may ? civil_time(part) : std::nullopt;
      return time && time->clock;
    };
    for (std::size_t at = text.find('-'); at != std::string::npos; at = text.find('-', at + 1)) {
      if (const Ends ends = cut(at, 1); has_clock(ends.first) && has_clock(ends.second))
        throw is_a_range(ends);
    }
    return std::nullopt;
  }

  WallTime parse_one(std::string_view text) {
    if (is_mark(text)) return find_mark(std::string(text.substr(kMarkPrefix.size())));
    if (text.starts_with('@')) return parse_epoch(text.substr(1));
    if (is_bare_epoch(text)) return parse_epoch(text);
    if (lower_case(text) == "now") return now_;
    const auto civil = civil_time(text);
    met_age_ = !civil;
    return civil ? on_calendar(*civil) : now_ - parse_age(text);
  }

  WallTime on_calendar(const CivilTime& time) {
    const std::int64_t day = time.day ? *time.day : day_for(time);
    start_is_civil_ = true;
    return on_day(day, time);
  }

  /// The last of that name; for an end, the first after the start.
  WallTime find_mark(const std::string& name) {
    const std::vector<WallTime> times = find_marks_(name);
    const auto next = std::ranges::find_if(times, [&](WallTime time) { return start_ && time > *start_; });
    return next == times.end() ? times.back() : *next;
  }

  /// A time of day alone is its last occurrence; after a start on the calendar, its next one.
  [[nodiscard]] std::int64_t day_for(const CivilTime& time) const {
    if (start_ && start_is_civil_) {
      const std::int64_t day = day_in_zone(*start_, time.zone);
      const bool overnight = !comes_after(day, time, *start_) && day < day_in_zone(now_, time.zone);
      return overnight ? day + 1 : day;
    }
    const std::int64_t today = day_in_zone(now_, time.zone);
    const bool yesterday_is_too_early = start_ && !comes_after(today - 1, time, *start_);
    return comes_after(today, time, now_) && !yesterday_is_too_early ? today - 1 : today;
  }

  WallTime now_;
  const MarkFinder& find_marks_;
  const RangeNames& names_;
  std::optional<WallTime> start_;
  std::optional<WallTime> end_;
  bool start_is_civil_ = false;
  bool met_age_ = false;
};

}  // namespace

Range parse_range(std::string_view since, std::string_view until, WallTime now, const MarkFinder& find_marks,
                  const RangeNames& names) {
  RangeParser parser(now, find_marks, names);
  if (!since.empty()) parser.parse_start(since, until.empty());
  if (!until.empty()) parser.parse_end(until);
  const Range range = parser.range();
  if (range.since >= range.until) {
    throw UsageError(fmt::format("the range would end at {}, and start no earlier, at {}",
                                 text::iso_time(range.until), text::iso_time(range.since)),
                     "swap the two times");
  }
  return range;
}

}  // namespace pmc::query
