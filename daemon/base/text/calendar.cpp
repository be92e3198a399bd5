// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/calendar.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace pmc::text {
namespace {

std::tm local_fields(WallTime time) {
  const std::time_t seconds = time / kSecond - (time % kSecond < 0 ? 1 : 0);
  std::tm fields{};
  localtime_r(&seconds, &fields);
  return fields;
}

}  // namespace

Nanos zone_offset(WallTime time) {
  return local_fields(time).tm_gmtoff * kSecond;
}

std::vector<WallTime> moments_showing(WallTime shown) {
  std::vector<WallTime> moments;
  for (const Nanos offset : {zone_offset(shown - kDay), zone_offset(shown + kDay)}) {
    const WallTime moment = shown - offset;
    if (zone_offset(moment) == offset && (moments.empty() || moments[0] != moment)) moments.push_back(moment);
  }
  return moments;
}

std::string format_local(WallTime time, const char* format) {
  const std::tm fields = local_fields(time);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &fields)};
}

std::string iso_time(WallTime time) {
  const Nanos milliseconds = (time - round_down(time, kSecond)) / kMillisecond;
  return format_local(time, "%FT%T") + (milliseconds == 0 ? "" : fmt::format(".{:03}", milliseconds)) +
         format_local(time, "%z").insert(3, ":");
}

WallTime step_start(WallTime time, Nanos step) {
  const Nanos offset = zone_offset(time);
  const WallTime on_the_clock = round_down(time + offset, step);
  // A day on which the clocks change is still one step, but the hour that repeats is two.
  if (step <= kHour) return on_the_clock - offset;
  return on_the_clock - zone_offset(on_the_clock - offset);
}

}  // namespace pmc::text
