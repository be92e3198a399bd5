// SPDX-License-Identifier: GPL-2.0-or-later
// Times as date and journalctl print them in the user's language.
#include <langinfo.h>

#include <array>
#include <clocale>
#include <ctime>
#include <memory>
#include <type_traits>

#include "base/text/calendar.h"
#include "query/time/civil_time.h"

namespace pmc::query {
namespace {

constexpr const char* kJournalFormat = "%b %d %H:%M:%S";
constexpr int kLatestTmYear = 300;

std::string without_blanks(std::string text) {
  for (const std::string_view blank : {" ", "\u00a0", "\u202f"}) {
    for (std::size_t at = 0; (at = text.find(blank, at)) != std::string::npos;) text.erase(at, blank.size());
  }
  return text;
}

std::optional<CivilTime> parse_in_format(const std::string& text, const char* format, locale_t locale,
                                         WallTime now) {
  const auto prints_as_typed = [&](const std::tm& fields) {
    std::array<char, 256> printed{};
    const std::size_t size = strftime_l(printed.data(), printed.size(), format, &fields, locale);
    return without_blanks({printed.data(), size}) == without_blanks(text);
  };
  const std::time_t seconds = now / kSecond;
  std::tm today{};
  localtime_r(&seconds, &today);
  constexpr int kNoYear = -1;
  std::tm fields{.tm_year = kNoYear};
  if (strptime_l(text.c_str(), format, &fields, locale) == nullptr) return std::nullopt;
  if (fields.tm_year == kNoYear) {
    const bool to_come = std::pair(fields.tm_mon, fields.tm_mday) > std::pair(today.tm_mon, today.tm_mday);
    fields.tm_year = today.tm_year - (to_come ? 1 : 0);
  }
  if (fields.tm_year < 0 || fields.tm_year > kLatestTmYear) return std::nullopt;
  const WallTime shown = timegm(&fields) * kSecond;
  const WallTime midnight = round_down(shown, kDay);
  CivilTime time{midnight / kDay, shown - midnight};

  const std::vector<WallTime> moments = text::moments_showing(shown);
  std::size_t matches = 0;
  for (const WallTime moment : moments) {
    const std::time_t then = moment / kSecond;
    std::tm local{};
    localtime_r(&then, &local);
    if (prints_as_typed(local)) time.zone = ++matches == 1 ? std::optional(shown - moment) : std::nullopt;
  }
  if (matches > 0) return time;
  fields.tm_zone = "(none)";
  if (prints_as_typed(fields)) return time;  // It names no zone, and the local clock skipped it.
  fields.tm_zone = "UTC";
  time.zone = 0;
  return prints_as_typed(fields) ? std::optional(time) : std::nullopt;
}

}  // namespace

std::optional<CivilTime> parse_locale_time(std::string_view text, WallTime now) {
  const std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> locale(
      newlocale(LC_TIME_MASK, "", nullptr), freelocale);
  if (!locale) return std::nullopt;
  const std::initializer_list<const char*> formats{nl_langinfo_l(_DATE_FMT, locale.get()),
                                                   nl_langinfo_l(D_T_FMT, locale.get()), kJournalFormat};
  for (const char* format : formats) {
    if (auto time = parse_in_format(std::string(text), format, locale.get(), now)) return time;
  }
  return std::nullopt;
}

}  // namespace pmc::query
