// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/moment.h"

#include "query/calendar.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

/// 09:30 in Berlin.
constexpr WallTime kMorning = kMidnight + 8 * kHour + 30 * kMinute;

query::Range range_of(std::string_view since, std::string_view until = "") {
  return query::parse_range(since, until, kMorning, [](const std::string& name) {
    return name == "Deploy" ? std::vector<WallTime>{10, 30} : std::vector<WallTime>{5, 40, 50};
  });
}

}  // namespace

TEST_CASE("times are read as people type them") {
  const Zone zone(kBerlin);
  const auto [typed, meant] = GENERATE(table<const char*, const char*>({
      {"03:10", "2026-12-24T03:10:00+01:00"},
      {" 3:10:05 ", "2026-12-24T03:10:05+01:00"},
      {"14:00", "2026-12-23T14:00:00+01:00"},
      {"3pm", "2026-12-23T15:00:00+01:00"},
      {"12:15 AM", "2026-12-24T00:15:00+01:00"},
      {"03:10 UTC", "2026-12-24T04:10:00+01:00"},
      {"today", "2026-12-24T00:00:00+01:00"},
      {"Yesterday 14:00", "2026-12-23T14:00:00+01:00"},
      {"14:00 yesterday", "2026-12-23T14:00:00+01:00"},
      {"monday at 9am", "2026-12-21T09:00:00+01:00"},
      {"2026-12-20 03:10", "2026-12-20T03:10:00+01:00"},
      {"2026/7/1", "2026-07-01T00:00:00+02:00"},
      {"24.11.2026", "2026-11-24T00:00:00+01:00"},
      {"11/24/2026 10:00", "2026-11-24T10:00:00+01:00"},
      {"Dec 25 03:10", "2025-12-25T03:10:00+01:00"},
      {"1 March 2026", "2026-03-01T00:00:00+01:00"},
      {"2026-12-24T03:10:00Z", "2026-12-24T04:10:00+01:00"},
      {"2026-12-24T03:10:00.25+05:30", "2026-12-23T22:40:00.250+01:00"},
      {"2026-12-23 20:00 -0800", "2026-12-24T05:00:00+01:00"},
      {"2026-10-25T02:30+02:00", "2026-10-25T02:30:00+02:00"},
      {"@1798070400", "2026-12-24T01:00:00+01:00"},
      {"@1798070400.5", "2026-12-24T01:00:00.500+01:00"},
      {"15m", "2026-12-24T09:15:00+01:00"},
      {"-90s", "2026-12-24T09:28:30+01:00"},
      {"2h ago", "2026-12-24T07:30:00+01:00"},
      {"1.5 days ago", "2026-12-22T21:30:00+01:00"},
      {"now", "2026-12-24T09:30:00+01:00"},
  }));
  CAPTURE(typed);
  CHECK(query::iso_time(range_of(typed).since) == meant);
}

TEST_CASE("a time that is ambiguous or impossible gets the reason") {
  const Zone zone(kBerlin);
  const auto [typed, words] = GENERATE(table<const char*, const char*>({
      {"03/04/2026", "write 2026-03-04 or 2026-04-03"},
      {"24/12/26", "could be the year"},
      {"2026-10-25 02:30", "write 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
      {"2026-03-29 02:30", "the clocks went forward"},
      {"2026-02-30", "there is no date"},
      {"9999-01-01", "there is no date"},
      {"25:00", "no such time of day"},
      {"15", "write 15m"},
      {"@1e30", "seconds since 1970"},
      {"teatime", "not a time"},
  }));
  const std::string message = message_of<UsageError>([text = typed] { range_of(text); });
  CAPTURE(typed, message);
  CHECK(mentions({message}, words));
}

TEST_CASE("the end of a range is read in the light of its start") {
  const Zone zone(kBerlin);
  CHECK(query::iso_time(range_of("09:00", "10:00").until) == "2026-12-24T10:00:00+01:00");
  CHECK(query::iso_time(range_of("1h", "10:00").until) == "2026-12-24T10:00:00+01:00");
  CHECK(query::iso_time(range_of("23:50", "00:10").until) == "2026-12-24T00:10:00+01:00");
  CHECK(query::iso_time(range_of("2026-12-01 03:10", "03:20").until) == "2026-12-01T03:20:00+01:00");
  CHECK_THROWS_AS(range_of("03:20", "03:10"), UsageError);
  CHECK(range_of("mark:Deploy").since == 30);
  CHECK(range_of("mark:Deploy", "mark:done").until == 40);
  CHECK(range_of("", "mark:done").until == 50);
}

TEST_CASE("the day on which the clocks go back is one step, and its repeated hour two") {
  const Zone zone(kBerlin);
  const WallTime change = range_of("2026-10-25T01:00Z").since;
  CHECK(query::iso_time(query::step_start(change - kMinute, kHour)) == "2026-10-25T02:00:00+02:00");
  CHECK(query::iso_time(query::step_start(change + kMinute, kHour)) == "2026-10-25T02:00:00+01:00");
  for (const Nanos later : {-3 * kHour, 22 * kHour - 1}) {
    CHECK(query::iso_time(query::step_start(change + later, kDay)) == "2026-10-25T00:00:00+02:00");
  }
}

}  // namespace made_up
