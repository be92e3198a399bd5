// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/time/moment.h"

#include "base/text/calendar.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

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
      {"Sun Dec 20 03:10:00 CET 2026", "2026-12-20T03:10:00+01:00"},
      {"Wed Jul  1 03:10:00 UTC 2026", "2026-07-01T05:10:00+02:00"},
      {"Wed Jul  1 03:10:00 PM CEST 2026", "2026-07-01T15:10:00+02:00"},
      {"Wed 01 Jul 2026 03:10:00\u202fPM CEST", "2026-07-01T15:10:00+02:00"},
      {"Wed  1 Jul 03:10:00 CEST 2026", "2026-07-01T03:10:00+02:00"},
      {"Wed Jul  1 03:10:00 -03 2026", "2026-07-01T08:10:00+02:00"},
      {"Wed Jul 1 03:10:00 2026 +0545", "2026-06-30T23:25:00+02:00"},
      {"Wed, 01 Jul 2026 03:10:00 -0400", "2026-07-01T09:10:00+02:00"},
      {"Wed, 01 Jul 2026 03:10:00 GMT", "2026-07-01T05:10:00+02:00"},
      {"2026-07-01 03:10:00-04:00", "2026-07-01T09:10:00+02:00"},
      {"2026-07-01T03:10-04:00", "2026-07-01T09:10:00+02:00"},
      {"2026-07-01T03-04:00", "2026-07-01T09:00:00+02:00"},
      {"2026-07-01T03:10:00,250000000+02:00", "2026-07-01T03:10:00.250+02:00"},
      {"2026-07-01 03:10:00 +0200 CEST", "2026-07-01T03:10:00+02:00"},
      {"03:10 -05:00", "2026-12-24T09:10:00+01:00"},
      {"Sun 2026-10-25 02:30:00 CEST", "2026-10-25T02:30:00+02:00"},
      {"Sun 2026-10-25 02:30:00 CET; 1 month 29 days ago", "2026-10-25T02:30:00+01:00"},
      {"Dec 24 03:10:00.250000", "2026-12-24T03:10:00.250+01:00"},
      {"Feb 29 03:10", "2024-02-29T03:10:00+01:00"},
      {"20261220-031000", "2026-12-20T03:10:00+01:00"},
      {"20261220T031000Z", "2026-12-20T04:10:00+01:00"},
      {"1798070400.500000", "2026-12-24T01:00:00.500+01:00"},
      {"now", "2026-12-24T09:30:00+01:00"},
  }));
  CAPTURE(typed);
  CHECK(text::iso_time(range_of(typed).since) == meant);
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
      {"Mon Dec 20 03:10:00 CET 2026", "2026-12-20 is a sunday"},
      {"Mon 2026-12-20", "the weekday is wrong"},
      {"Sun Dec 20 03:10:00 CST 2026", "neither UTC nor the local zone, which is CET"},
      {"2026-07-01 03:10 CET", "which is CEST at that time"},
      {"2026-07-01 03:10 +0100 CEST", "nor the local zone"},
      {"2026-12-20 03:00-04:00", "a zone or the end of a range"},
      {"03:10-03:20", "write --since '03:10' --until '03:20'"},
      {"03:00-04:00", "write --since '03:00' --until '04:00'"},
      {"3am-4am", "that is a range"},
      {"03:10:05-04:00:05", "that is a range"},
      {"2026-12-20T03:10-03:20", "that is a range"},
      {"03:10:00-05:00", "a zone or the end of a range"},
      {"2026-12-20-05", "a zone or the end of a range"},
      {"2026-12-280", "there is no date"},
      {"2026-12-20T", "not a time"},
      {"12/20/", "not a time"},
      {"03:10.5", "not a time"},
      {"03:10:00.", "not a time"},
      {"03:10 +03:20", "not a time"},
      {"03:10-4", "not a time"},
      {"03:10 2026", "not a time"},
      {"Dec 20 2026 03:10 2025", "not a time"},
      {"03:10; rm it ago", "not a time"},
      {"13pm", "up to 12"},
      {"-15", "bare number"},
      {"15 ago", "bare number"},
      {"2026122003", "bare number"},
      {"6M", "minutes or months"},
  }));
  const std::string message = message_of<UsageError>([text = typed] { range_of(text); });
  CAPTURE(typed, message);
  CHECK(mentions({message}, words));
}

TEST_CASE("the end of a range is read in the light of its start") {
  const Zone zone(kBerlin);
  CHECK(text::iso_time(range_of("09:00", "10:00").until) == "2026-12-24T10:00:00+01:00");
  CHECK(text::iso_time(range_of("1h", "10:00").until) == "2026-12-24T10:00:00+01:00");
  CHECK(text::iso_time(range_of("23:50", "00:10").until) == "2026-12-24T00:10:00+01:00");
  CHECK(text::iso_time(range_of("2026-12-01 03:10", "03:20").until) == "2026-12-01T03:20:00+01:00");
  CHECK_THROWS_AS(range_of("03:20", "03:10"), UsageError);
  CHECK(range_of("15m").until == kMorning + kMinute);
  CHECK(range_of("mark:Deploy").until == INT64_MAX);
  CHECK(range_of("mark:Deploy").since == 30);
  CHECK(range_of("mark:Deploy", "mark:done").until == 40);
  CHECK(range_of("", "mark:done").until == 50);
}

TEST_CASE("a range in one piece gives both ends") {
  const Zone zone(kBerlin);
  const auto [typed, since, until] = GENERATE(table<const char*, const char*, const char*>({
      {"03:10 to 03:20", "2026-12-24T03:10:00+01:00", "2026-12-24T03:20:00+01:00"},
      {"23:50 - 00:10", "2026-12-23T23:50:00+01:00", "2026-12-24T00:10:00+01:00"},
      {"03:10:05 to 04:00:05 UTC", "2026-12-24T04:10:05+01:00", "2026-12-24T05:00:05+01:00"},
      {"2026-12-20..2026-12-22", "2026-12-20T00:00:00+01:00", "2026-12-22T00:00:00+01:00"},
      {"2h to 1h", "2026-12-24T07:30:00+01:00", "2026-12-24T08:30:00+01:00"},
      {"2026-10-25 02:10:00 to 02:20:00 CET, 10 min sampled, 2 gaps", "2026-10-25T02:10:00+01:00",
       "2026-10-25T02:20:00+01:00"},
      {"2026-10-25 02:50:00 CEST to 2026-10-25 02:10:00 CET", "2026-10-25T02:50:00+02:00",
       "2026-10-25T02:10:00+01:00"},
  }));
  CAPTURE(typed);
  CHECK(text::iso_time(range_of(typed).since) == since);
  CHECK(text::iso_time(range_of(typed).until) == until);
  CHECK(mentions({message_of<UsageError>([text = typed] { range_of(text, "now"); })}, "that is a range"));
  CHECK(mentions({message_of<UsageError>([text = typed] { range_of("", text); })}, "that is a range"));
}

TEST_CASE("what strftime prints of any moment is read back, and refused with anything after it") {
  const char* rule = GENERATE(as<const char*>(), +kBerlin, "EST5EDT,M3.2.0,M11.1.0", "<-03>3", "<+0545>-5:45",
                              "GMT0BST,M3.5.0/1,M10.5.0");
  const Zone zone(rule);
  Dice dice(5);
  for (int round = 0; round < 100; ++round) {
    // Every other moment is near the night on which Europe's clocks go back.
    const Nanos back = round % 2 == 0 ? static_cast<Nanos>(dice.below(4000 * kDay))
                                      : 60 * kDay - static_cast<Nanos>(dice.below(3 * kHour));
    const WallTime moment = (kMidnight - back) / kSecond * kSecond;
    for (const char* format : {"%a %b %e %T %Z %Y", "%a %b %e %r %Z %Y", "%a %d %b %Y %r %Z",
                               "%a, %d %b %Y %T %z", "%a %F %T %Z", "%F %T %Z", "%FT%T%z"}) {
      const std::string text = text::format_local(moment, format);
      CAPTURE(rule, text);
      REQUIRE(range_of(text).since == moment);
      REQUIRE_THROWS_AS(range_of(text + std::array{" x", " junk", ":", " 7", "-"}.at(round % 5)), UsageError);
    }
    REQUIRE(range_of(text::iso_time(moment)).since == moment);
  }
}

TEST_CASE("a date without a year may be tomorrow's here") {
  const Zone zone("HST10");
  CHECK(range_of("Dec 24 08:00 UTC").since == kMidnight + 8 * kHour);
}

TEST_CASE("the day on which the clocks go back is one step, and its repeated hour two") {
  const Zone zone(kBerlin);
  const WallTime change = range_of("2026-10-25T01:00Z").since;
  CHECK(text::iso_time(text::step_start(change - kMinute, kHour)) == "2026-10-25T02:00:00+02:00");
  CHECK(text::iso_time(text::step_start(change + kMinute, kHour)) == "2026-10-25T02:00:00+01:00");
  for (const Nanos later : {-3 * kHour, 22 * kHour - 1}) {
    CHECK(text::iso_time(text::step_start(change + later, kDay)) == "2026-10-25T00:00:00+02:00");
  }
}

}  // namespace made_up
