// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/topdown/turns.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "events/names.h"
#include "events/topdown/event_names.h"

namespace pmc::events::topdown {
namespace {

/// The events in that mode that need a clock on those cores in that group's turn.
std::vector<std::string_view> timed_events(const std::vector<Event>& events, std::string_view mode,
                                           std::uint8_t core_type, std::uint32_t group) {
  std::vector<std::string_view> names;
  const Family* family = nullptr;
  for (const Event& event : events) {
    const NameAndMode parts = without_mode(event.name);
    if (parts.mode != mode || event.precise() ||
        std::ranges::count(event.encodings, core_type, &Encoding::core_type) == 0)
      continue;
    const bool is_term = term_of(event.name) != nullptr;
    if (is_term) family = family_of(event.name);
    if (is_term ? event.group == group || event.group == kEveryGroup
                : event.group == group && find_portable(parts.name) != nullptr)
      names.push_back(parts.name);
  }
  if (family != nullptr && std::ranges::none_of(names, is_auxiliary))
    names.insert(names.begin(), family->name);
  return names;
}

}  // namespace

std::vector<TurnClock> turn_clocks(const std::vector<Event>& events) {
  std::uint32_t groups = 1;
  for (const Event& event : events)
    groups = std::max(groups, event.group == kEveryGroup ? 0 : event.group + 1);
  std::vector<TurnClock> clocks;
  for (std::size_t index = 0; index < events.size(); ++index) {
    const Event& cycles = events[index];
    const NameAndMode parts = without_mode(cycles.name);
    const auto is_its_term = [&](const Event& event) {
      return term_of(event.name) != nullptr && without_mode(event.name).mode == parts.mode && event.sampled;
    };
    if (parts.name != "cycles" || cycles.precise() || cycles.group != kEveryGroup ||
        std::ranges::none_of(events, is_its_term))
      continue;
    for (const Encoding& cores : cycles.encodings) {
      for (std::uint32_t group = 0; group < groups; ++group) {
        const auto names = timed_events(events, parts.mode, cores.core_type, group);
        if (names.empty()) continue;
        const std::string name = clock_event(names).append(parts.mode);
        // Turns, or types of core, that count the same events share a clock.
        auto clock = std::ranges::find(clocks, name, &TurnClock::name);
        if (clock == clocks.end()) clock = clocks.insert(clock, {name, index});
        clock->groups |= std::uint64_t{1} << group;
        std::vector<unsigned> cpus;
        std::ranges::set_union(clock->cpus, cores.cpus, std::back_inserter(cpus));
        clock->cpus = std::move(cpus);
      }
    }
  }
  return clocks;
}

std::vector<std::uint32_t> turn_order(const std::vector<Event>& events, std::uint32_t groups) {
  std::vector<std::uint32_t> first;
  std::vector<std::uint32_t> others;
  for (std::uint32_t group = 0; group < groups; ++group) {
    const bool has_level1 = std::ranges::any_of(events, [&](const Event& event) {
      const Term* term = term_of(event.name);
      return event.group == group && term != nullptr && term->role == Role::level1;
    });
    (has_level1 ? first : others).push_back(group);
  }
  std::vector<std::uint32_t> order(groups);
  std::iota(order.begin(), order.end(), 0);
  if (first.empty() || others.size() <= first.size()) return order;
  order.clear();
  for (std::size_t other = 0; other < others.size(); ++other) {
    if (other % first.size() == 0) order.insert(order.end(), first.begin(), first.end());
    order.push_back(others[other]);
  }
  std::ranges::rotate(order, std::ranges::find(order, 0));
  return order;
}

}  // namespace pmc::events::topdown
