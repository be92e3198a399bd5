// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/recording_summary.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text/quantity.h"

namespace pmc::pmcctl {

namespace {

constexpr double kUnsampledWorthTelling = 0.05;

}  // namespace

void RecordingSummary::add(const Window& window) {
  std::vector<Sums*> sums;
  for (const EventSpan& event : window.events) sums.push_back(&events_[event.kind.name]);
  for (const Count& count : window.counts) {
    sums[count.key.event]->total += static_cast<double>(count.total);
    if (count.samples == 0) sums[count.key.event]->unsampled += static_cast<double>(count.total);
  }
  for (const Gap& gap : window.gaps) gaps_[gap.reason] += gap.duration;
}

std::vector<std::string> RecordingSummary::lines(const collect::Totals& totals, bool trace) const {
  std::vector<std::string> lines{describe_totals(totals)};
  for (const auto& [name, sums] : events_) {
    if (sums.unsampled <= kUnsampledWorthTelling * sums.total) continue;
    std::string& line = lines.emplace_back(
        fmt::format("{:.0f}% of {} has no samples", 100 * sums.unsampled / sums.total, name));
    if (!trace) line += ", and is in the row [unsampled]";
    if (!trace && geteuid() != 0) line += "; record as root to see it";
  }
  for (const auto& [reason, duration] : gaps_) {
    lines.push_back(fmt::format("no samples for {}: {}", text::format_duration(duration), reason));
  }
  return lines;
}

}  // namespace pmc::pmcctl
