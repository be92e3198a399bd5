// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/rates.h"

#include <algorithm>
#include <cmath>

namespace pmc::query {
namespace {

Amount all_of(const EventOverview& event) {
  Amount all = event.unfiltered;
  return all += event.idle;
}

double missed_part(const Overview& overview, const EventOverview& event) {
  double busy = 0;
  for (const HostCpuTime& cpu : overview.cpu_times)
    busy += static_cast<double>(cpu.time.user + cpu.time.kernel);
  const double counted = std::max(busy / overview.sampled_seconds, 1.0 * kSecond) * event.active_seconds;
  const auto kept = static_cast<double>(std::max<std::uint64_t>(all_of(event).samples, 1));
  return static_cast<double>(event.all_lost()) / kept + static_cast<double>(event.throttled) / counted;
}

/// Each end of a count may be off by a sample, however exact its total is.
double deviation_of_part(const Amount& part, const Amount& all, double weight) {
  if (part.total == 0 || all.total < part.total) return std::sqrt(part.squares);
  const double share = static_cast<double>(part.total) / static_cast<double>(all.total);
  const double by_share =
      (1 - share) * (1 - share) * part.squares + share * share * std::max(0.0, all.squares - part.squares);
  return std::sqrt(std::min(by_share + weight * weight, part.squares));
}

std::vector<events::Rate> make_rates(const Overview& overview, const AmountOf& amount_of, bool of_part) {
  std::vector<events::Rate> rates;
  for (std::size_t index = 0; index < overview.events.size(); ++index) {
    RowAmount row = amount_of(index);
    if (row.seconds <= 0) continue;
    const EventOverview& event = overview.events[index];
    events::Rate& rate =
        rates.emplace_back(events::sampled_rate(event.name, row.amount, row.seconds, all_of(event)));
    // An event with a fixed period may have come nearly that often, unseen.
    if (all_of(event).samples == 0)
      rate.resolution = static_cast<double>(event.kinds.back().period) / row.seconds;
    rate.unclocked = event.unclocked;
    rate.batches = std::move(row.batches);
    if (!of_part) continue;
    rate.deviation =
        deviation_of_part(row.amount, all_of(event), rate.resolution * row.seconds) / row.seconds;
    rate.missed = missed_part(overview, event);
  }
  return rates;
}

}  // namespace

std::vector<events::Rate> rates_of(const Overview& overview, const AmountOf& amount_of) {
  return make_rates(overview, amount_of, false);
}

std::vector<events::Rate> rates_of_part(const Overview& overview, const AmountOf& amount_of) {
  return make_rates(overview, amount_of, true);
}

}  // namespace pmc::query
