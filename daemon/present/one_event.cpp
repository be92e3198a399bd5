// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/one_event.h"

#include <fmt/core.h>

#include <algorithm>

#include "query/waits.h"

namespace pmc::present {

OneEvent read_one_event(query::History& history, const ExportOptions& options) {
  OneEvent one{query::StackTree(options.shape, query::Stackless::nothing)};
  query::StackProfile profile = query::read_stacks(history, one.tree);
  if (options.shape.detail >= query::FrameDetail::address) query::warn_of_skid(profile.overview);
  one.overview = profile.overview;
  one.messages = one.overview.warnings;
  one.messages.insert(one.messages.end(), one.overview.notes.begin(), one.overview.notes.end());
  const std::vector<query::EventOverview>& events = one.overview.events;
  if (events.empty()) return one;
  const auto has_samples = [](const query::EventOverview& event) { return event.amount.samples > 0; };
  auto chosen = std::ranges::find_if(
      events, [&](const auto& event) { return has_samples(event) && !query::holds_waits(event.name); });
  if (chosen == events.end()) chosen = std::ranges::find_if(events, has_samples);
  if (chosen == events.end())
    chosen = std::ranges::find_if(events, query::has_events, &query::EventOverview::amount);
  if (chosen == events.end()) chosen = events.begin();
  one.event = *chosen;
  one.tree.tag_with_modules();
  query::keep_heaviest(profile, options.limit, one.tree);
  if (!profile.steps.empty()) one.leaves = std::move(profile.steps[0].events[chosen - events.begin()].leaves);

  std::string others;
  for (const query::EventOverview& event : events) {
    if (&event != &*chosen) others += (others.empty() ? "" : ", ") + event.name;
  }
  if (!others.empty()) {
    one.messages.push_back(fmt::format("this format holds one event, and that is {}; --event chooses from {}",
                                       chosen->name, others));
  }
  if (chosen->amount.samples > 0 && chosen->with_stack.samples == 0) {
    one.messages.emplace_back("these samples have no callers; sample with --stacks unwind to get them");
  }
  return one;
}

}  // namespace pmc::present
