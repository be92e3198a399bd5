// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/event_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/fields.h"

namespace pmc::events::topdown {
namespace {

std::string_view without_prefix(std::string_view event) {
  return is_auxiliary(event) ? event.substr(kPrefix.size()) : event;
}

template <typename Predicate>
bool lists(std::string_view clock, const Predicate& is_wanted) {
  std::string_view list = clock.substr(kTurnClockPrefix.size(), clock.rfind(')') - kTurnClockPrefix.size());
  while (!list.empty()) {
    if (is_wanted(text::take_until(list, '+'))) return true;
  }
  return false;
}

}  // namespace

NameAndMode without_mode(std::string_view event) {
  const std::size_t colon = event.rfind(':');
  if (colon == std::string_view::npos || event.find_first_not_of("ukp", colon + 1) != std::string_view::npos)
    return {event, ""};
  std::string_view mode = event.substr(colon);
  if (mode.ends_with('p')) mode.remove_suffix(mode.size() == 2 ? 2 : 1);
  return {event.substr(0, colon), mode};
}

std::string term_event(const Family& family, std::string_view term) {
  return fmt::format("{}{}.{}", kPrefix, family.name, term);
}

const Family* family_of(std::string_view event) {
  if (!is_auxiliary(event)) return nullptr;
  std::string_view rest = without_prefix(event);
  return find_family(text::take_until(rest, '.'));
}

const Term* term_of(std::string_view event) {
  const Family* family = family_of(event);
  if (family == nullptr) return nullptr;
  const std::string_view name = without_mode(event).name;
  const auto term = std::ranges::find(family->terms, name.substr(name.rfind('.') + 1), &Term::name);
  return term == family->terms.end() ? nullptr : &*term;
}

std::string clock_event(const std::vector<std::string_view>& events) {
  std::vector<std::string_view> names(events.size());
  std::ranges::transform(events, names.begin(), without_prefix);
  return fmt::format("{}{})", kTurnClockPrefix, fmt::join(names, "+"));
}

bool times(std::string_view clock, std::string_view event) {
  if (!is_turn_clock(clock)) return false;
  const NameAndMode parts = without_mode(event);
  return without_mode(clock).mode == parts.mode &&
         lists(clock, [&](std::string_view name) { return name == without_prefix(parts.name); });
}

bool is_clock_of(std::string_view clock, const Family& family) {
  return is_turn_clock(clock) &&
         lists(clock, [&](std::string_view name) { return text::take_until(name, '.') == family.name; });
}

}  // namespace pmc::events::topdown
