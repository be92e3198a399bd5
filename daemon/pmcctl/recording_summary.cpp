// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/recording_summary.h"

#include <fmt/core.h>

#include "text/quantity.h"

namespace pmc::service {
namespace {

constexpr double kUnsampledWorthTelling = 0.05;

std::string describe_totals(const Totals& totals) {
  std::string reasons;
  for (std::size_t reason = 0; reason < kLossReasons; ++reason) {
    if (totals.lost.at(reason) == 0) continue;
    reasons +=
        fmt::format("{}{}: {}", reasons.empty() ? " (" : ", ", kLossNames.at(reason), totals.lost.at(reason));
  }
  std::string line = fmt::format("{} samples, {} lost{}{}", totals.samples, totals.all_lost(), reasons,
                                 reasons.empty() ? "" : ")");
  if (const StackTotals& stacks = totals.stacks; stacks.all > 0) {
    const auto percent = [](std::uint64_t part, std::uint64_t whole) {
      return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
    };
    line += fmt::format(", {:.1f}% of stacks whole", percent(stacks.whole, stacks.all));
    if (stacks.in_place > 0)
      line += fmt::format(", {:.1f}% walked in place", percent(stacks.in_place, stacks.user));
  }
  if (totals.throttled > 0) line += ", throttled for " + text::format_duration(totals.throttled);
  if (totals.throttled > 0 || totals.all_lost() * 100 > totals.samples)
    line += "; sample less often with -F or -c";
  return line;
}

}  // namespace

void RecordingSummary::add(const Window& window) {
  std::vector<Sums*> sums;
  for (const EventSpan& event : window.events) sums.push_back(&events_[event.name]);
  for (const Count& count : window.counts) {
    sums[count.key.event]->total += static_cast<double>(count.total);
    if (count.samples == 0) sums[count.key.event]->unsampled += static_cast<double>(count.total);
  }
  for (const Gap& gap : window.gaps) gaps_[gap.reason] += gap.duration;
}

std::vector<std::string> RecordingSummary::lines(const Totals& totals) const {
  std::vector<std::string> lines{describe_totals(totals)};
  for (const auto& [name, sums] : events_) {
    if (sums.unsampled <= kUnsampledWorthTelling * sums.total) continue;
    lines.push_back(
        fmt::format("{:.0f}% of {} has no samples, and is in the row [unsampled]; record as root to see it",
                    100 * sums.unsampled / sums.total, name));
  }
  for (const auto& [reason, duration] : gaps_) {
    lines.push_back(fmt::format("no samples for {}: {}", text::format_duration(duration), reason));
  }
  return lines;
}

}  // namespace pmc::service
