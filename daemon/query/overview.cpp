// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/overview.h"

#include <algorithm>

#include "base/model/wait.h"
#include "events/plan.h"
#include "query/waits.h"
#include "store/contents.h"

namespace pmc::query {

void Outcomes::add(const store::StoredOperation& operation) {
  const std::uint64_t count = operation.amount.samples;
  if (is_known(operation.key.outcome)) known += count;
  if (is_miss(operation.key.outcome)) missed += count;
  if (operation.key.timed) timed += count;
  cycles += operation.latency;
  waited += static_cast<double>(operation.latency) * quotient(operation.amount.total, count).value_or(0);
}

double EventOverview::whole_share() const {
  return 1 - static_cast<double>(truncated.samples) /
                 static_cast<double>(std::max<std::uint64_t>(with_stack.samples, 1));
}

bool EventOverview::precise() const {
  // No interrupt takes a wait's samples, so they cannot skid.
  return name == kOffCpuEvent || std::ranges::all_of(kinds, &EventKind::precise);
}

bool Overview::has_waits() const {
  return std::ranges::any_of(events, holds_waits, &EventOverview::name);
}

bool Overview::several_hosts() const {
  return std::ranges::any_of(
      runs, [&](const SelectedRun& run) { return run.stored.run.host != runs.front().stored.run.host; });
}

bool Overview::has_stacks() const {
  return std::ranges::any_of(events, [](const EventOverview& event) { return event.with_stack.samples > 0; });
}

bool Overview::sees_interrupts() const {
  return std::ranges::all_of(runs, [](const SelectedRun& run) { return run.stored.run.sees_interrupts; });
}

bool Overview::sees_preemption() const {
  return std::ranges::all_of(runs, [](const SelectedRun& run) { return run.stored.run.sees_preemption; });
}

std::vector<MissingEvent> Overview::missing() const {
  std::vector<MissingEvent> all;
  for (const SelectedRun& run : runs) {
    for (const MissingEvent& event : run.stored.run.missing) {
      if (std::ranges::find(all, event.name, &MissingEvent::name) == all.end()) all.push_back(event);
    }
  }
  return all;
}

std::vector<std::string> Overview::describe_missing() const {
  return events::describe_missing(missing());
}

std::string_view command_of(const Run& run) {
  constexpr std::string_view kOpening = " (pid ";
  const std::string_view scope = run.scope;
  const std::size_t open = scope.rfind(kOpening);
  const bool command = open != std::string_view::npos && scope.find(')', open) == scope.size() - 1 &&
                       !scope.starts_with("cgroup /");
  return command ? scope.substr(0, open) : std::string_view();
}

void warn_of_skid(Overview& overview) {
  if (overview.population == Population::samples &&
      !std::ranges::all_of(overview.events, &EventOverview::precise))
    overview.warnings.emplace_back(kSkidWarning);
}

}  // namespace pmc::query
