// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/explain/module_splits.h"

#include <algorithm>

#include "events/topdown/event_names.h"
#include "events/topdown/split.h"

namespace pmc::query {
namespace {

std::vector<events::Rate> rates_in(const Window& window, const std::vector<Amount>& amounts) {
  std::vector<events::Rate> rates;
  for (std::size_t event = 0; event < amounts.size(); ++event) {
    const EventSpan& span = window.events[event];
    if (span.active <= 0) continue;
    rates.push_back(
        events::sampled_rate(span.kind.name, amounts[event], static_cast<double>(span.active) / kSecond));
  }
  return rates;
}

}  // namespace

bool is_auxiliary_event(std::string_view name) {
  return events::topdown::is_auxiliary(name);
}

std::optional<WindowSplits> split_window(const Window& window) {
  std::vector<Amount> rest(window.events.size());
  const auto method = events::topdown::method_for(rates_in(window, rest));
  if (!method || method->is_plain()) return std::nullopt;
  WindowSplits splits{.mode = method->mode, .has_smt = method->has_smt()};
  splits.cycles = std::ranges::find_if(window.events,
                                       [&](const EventSpan& span) {
                                         return events::topdown::without_mode(span.kind.name) ==
                                                events::topdown::NameAndMode{"cycles", method->mode};
                                       }) -
                  window.events.begin();

  std::map<std::pair<std::string_view, std::string_view>, std::vector<Amount>> sums;
  for (const Count& count : window.counts) {
    const Module& module = module_of_frame(window, charged_frame(window, count.key));
    if (module.kind == ModuleKind::idle) continue;
    std::vector<Amount>& amounts = sums[{module.name, window.tasks[count.key.task].container}];
    amounts.resize(rest.size());
    amounts[count.key.event] += {count.samples, count.total};
  }
  const auto charge = [&](const std::vector<Amount>& amounts) -> std::optional<CyclesByPart> {
    if (amounts[splits.cycles].samples < events::kFewestMetricSamples) return std::nullopt;
    const auto split =
        events::topdown::measure_split(rates_in(window, amounts), *method, events::topdown::Depth::level1);
    if (!split) return std::nullopt;
    CyclesByPart cycles{};
    for (std::size_t part = 0; part < cycles.size(); ++part) {
      cycles.at(part) = split->bounds_of(static_cast<SlotPart>(part)).value *
                        static_cast<double>(amounts[splits.cycles].total);
      splits.machine.at(part) += cycles.at(part);
    }
    return cycles;
  };
  for (const auto& [names, amounts] : sums) {
    if (const auto cycles = charge(amounts)) {
      splits.modules[names] = *cycles;
    } else {
      for (std::size_t event = 0; event < rest.size(); ++event) rest[event] += amounts[event];
    }
  }
  charge(rest);
  return splits;
}

}  // namespace pmc::query
