// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/rates.h"

#include <algorithm>
#include <cmath>

#include "events/topdown/event_names.h"

namespace pmc::query {
namespace {

/// In cycles: a miss that goes to memory.
constexpr double kLongestStall = 400;

Amount all_of(const EventOverview& event) {
  Amount all = event.unfiltered;
  return all += event.idle;
}

/// Throttling takes nothing from a total: the weights make up for it, and the margins follow those.
double missed_part(const EventOverview& event) {
  return static_cast<double>(event.all_lost()) /
         static_cast<double>(std::max<std::uint64_t>(all_of(event).samples, 1));
}

/// A turn clock has lost what its cycles have.
double missed_part(const Overview& overview, const EventOverview& event) {
  if (!is_turn_clock(event.name)) return missed_part(event);
  const auto cycles = std::ranges::find(
      overview.events, std::string("cycles").append(events::topdown::without_mode(event.name).mode),
      &EventOverview::name);
  return cycles == overview.events.end() ? 0 : missed_part(*cycles);
}

double returns_per_second(const Overview& overview) {
  double rate = 0;
  for (const EventOverview& event : overview.events) {
    const events::topdown::Term* term = events::topdown::term_of(event.name);
    if (term != nullptr && term->name == events::topdown::kReturnsTerm)
      rate += per_second(event.unfiltered, event.active_seconds);
  }
  return rate;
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
    if (row.at_entry == 0) continue;
    // A loop may begin there too, and calls alone explain no more than this.
    const double by_calls = kLongestStall * returns_per_second(overview);
    rate.at_entry = std::min(static_cast<double>(row.at_entry) / row.seconds, by_calls) / rate.per_second;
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
