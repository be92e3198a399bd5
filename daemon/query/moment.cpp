// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/moment.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "model/error.h"
#include "query/calendar.h"
#include "query/civil_time.h"
#include "store/tables.h"
#include "text/quantity.h"

namespace pmc::query {
namespace {

constexpr std::string_view kMarkPrefix = "mark:";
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

std::int64_t day_in_zone(WallTime time, std::optional<Nanos> zone) {
  return store::round_down(time + zone.value_or(zone_offset(time)), kDay) / kDay;
}

/// The moments at which the clock shows `shown`: none or two on the days that it is changed.
std::vector<WallTime> moments_showing(WallTime shown, std::optional<Nanos> zone) {
  if (zone) return {shown - *zone};
  std::vector<WallTime> moments;
  for (const Nanos offset : {zone_offset(shown - kDay), zone_offset(shown + kDay)}) {
    const WallTime moment = shown - offset;
    if (zone_offset(moment) == offset && (moments.empty() || moments[0] != moment)) moments.push_back(moment);
  }
  return moments;
}

WallTime on_day(std::int64_t day, const CivilTime& time) {
  const WallTime shown = day * kDay + time.clock.value_or(0);
  const std::vector<WallTime> moments = moments_showing(shown, time.zone);
  if (moments.size() == 1) return moments[0];
  // Where the clocks change at midnight, a day still has a start.
  if (!time.clock) return shown - zone_offset(shown - kDay);
  if (moments.empty()) {
    throw UsageError("that time never came, since the clocks went forward over it",
                     "choose a time before or after the change");
  }
  throw UsageError("that time is ambiguous: it came twice, since the clocks went back",
                   fmt::format("write {} or {}", iso_time(moments[0]), iso_time(moments[1])));
}

bool comes_after(std::int64_t day, const CivilTime& time, WallTime moment) {
  return day * kDay + time.clock.value_or(0) > moment + time.zone.value_or(zone_offset(moment));
}

WallTime parse_epoch(std::string_view digits) {
  long double seconds = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, seconds);
  if (error != std::errc() || stop != end || !(seconds >= 0 && seconds <= kLatestEpoch)) {
    throw UsageError("that is no number of seconds since 1970", "write one like @1798081800");
  }
  return std::llround(seconds * kSecond);
}

Nanos parse_age(std::string_view text) {
  if (text.find_first_not_of("0123456789.") == std::string_view::npos) {
    throw UsageError("a bare number is ambiguous",
                     fmt::format("write {0}m for minutes ago, @{0} for seconds since 1970, or HH:MM", text));
  }
  if (text.ends_with("ago")) text.remove_suffix(3);
  if (text.starts_with('-')) text.remove_prefix(1);
  try {
    return text::parse_duration(text);
  } catch (const UsageError&) {
    throw UsageError("that is not a time",
                     "write one like 03:10, 'yesterday 14:00', '2026-12-24 03:10', 15m, @EPOCH or mark:NAME");
  }
}

class RangeParser {
 public:
  RangeParser(WallTime now, const MarkFinder& find_marks) : now_(now), find_marks_(find_marks) {}

  /// Call it for the start first: the end is read in its light.
  WallTime parse(std::string_view typed, bool is_start) {
    try {
      const WallTime moment = parse_trimmed(without_outer_blanks(typed));
      if (is_start) start_ = moment;
      return moment;
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{} '{}': {}", is_start ? "since" : "until", typed, error.what()));
    }
  }

 private:
  WallTime parse_trimmed(std::string_view typed) {
    const std::string text = lower_case(typed);
    if (text.starts_with(kMarkPrefix)) return find_mark(std::string(typed.substr(kMarkPrefix.size())));
    if (text.starts_with('@')) return parse_epoch(std::string_view(text).substr(1));
    if (text == "now") return now_;
    const auto civil = parse_civil_time(text, day_in_zone(now_, std::nullopt));
    if (!civil) return now_ - parse_age(text);
    const std::int64_t day = civil->day ? *civil->day : day_for(*civil);
    start_is_civil_ = true;
    return on_day(day, *civil);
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
  std::optional<WallTime> start_;
  bool start_is_civil_ = false;
};

}  // namespace

Range parse_range(std::string_view since, std::string_view until, WallTime now,
                  const MarkFinder& find_marks) {
  RangeParser parser(now, find_marks);
  Range range;
  if (!since.empty()) range.since = parser.parse(since, true);
  if (!until.empty()) range.until = parser.parse(until, false);
  if (range.since >= range.until) {
    throw UsageError(fmt::format("the range would end at {}, and start no earlier, at {}",
                                 iso_time(range.until), iso_time(range.since)),
                     "swap the two times");
  }
  return range;
}

}  // namespace pmc::query
