// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/explain/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "events/metrics.h"
#include "events/topdown/event_names.h"
#include "query/explain/hot_places.h"
#include "query/explain/judge.h"
#include "query/rates.h"

namespace pmc::query {
namespace {

/// So many rows are set apart when the whole is added up, however few are shown.
constexpr std::size_t kMostStrata = 100;

Error nothing_to_explain(const Overview& overview) {
  if (overview.windows == 0)
    return Error(overview.warnings.empty() ? "no samples" : overview.warnings.back());
  for (const MissingEvent& missing : overview.missing()) {
    if (events::topdown::without_mode(missing.name).name != "cycles") continue;
    return {"explain needs the CPU's performance counters (its PMU), and cycles could not be counted: " +
                missing.reason,
            "record where there are some; pmcctl report --by function still shows where the time goes"};
  }
  return {"explain needs the CPU's performance counters (its PMU), and cycles were not sampled",
          "record with -e topdown"};
}

std::vector<events::Rate> rates_of_row(const Overview& overview, const Row& row) {
  return rates_of_part(overview, [&](std::size_t event) { return row.to_explain[event]; });
}

std::vector<MetricValue> evidence_of(std::span<const events::Rate> rates,
                                     const events::topdown::Method& method) {
  const events::topdown::PerCycle row(rates, method.mode, events::topdown::no_family());
  std::vector<MetricValue> evidence;
  for (const events::Metric& metric : events::metric_table()) {
    if (metric.name != "cpi" && !metric.name.ends_with("-mpki")) continue;
    const auto figure = row.estimate(metric.expression, events::topdown::kFewestLevel2Samples);
    if (!figure || !std::isfinite(figure->high)) continue;
    evidence.push_back({std::string(metric.name), std::string(metric.label), figure->value, false, false,
                        std::max(0.0, figure->low), figure->high});
  }
  return evidence;
}

/// The sibling thread takes as large a part of what is left, so the stall counts among the thread's own
/// slots.
std::optional<Estimate> gain_of(const ExplainedRow& row) {
  const Share& share = row.share;
  const Verdict& verdict = row.verdict;
  if (verdict.bound == Bound::unknown || !verdict.split) return std::nullopt;
  if (verdict.bound == Bound::work) return Estimate{share.value, share.low, share.high};
  const Estimate stall = verdict.split->bounds_of(part_of(verdict.bound));
  const Estimate sibling = verdict.split->bounds_of(SlotPart::smt);
  const auto own = [](double slots, double taken) { return slots < 1 - taken ? slots / (1 - taken) : 1; };
  return Estimate{share.value * own(stall.value, sibling.value),
                  share.low * own(stall.low, sibling.low) * row.covered,
                  share.high * (own(stall.high, sibling.high) * row.covered + 1 - row.covered)};
}

/// The hot rows are measured apart, and all others together.
std::optional<SlotSplit> split_of_whole(const Profile& profile, const Judge& judge) {
  constexpr std::uint64_t kFewestApart = 200;
  const Overview& overview = profile.overview;
  const auto rates_of_amounts = [&](const std::vector<Amount>& amounts) {
    return rates_of_part(overview, [&](std::size_t event) {
      return RowAmount{amounts[event], overview.events[event].active_seconds};
    });
  };
  std::vector<Amount> all(overview.events.size());
  std::ranges::transform(overview.events, all.begin(), &EventOverview::amount);
  std::vector<Amount> rest = all;
  std::vector<std::vector<events::Rate>> strata;
  for (const std::size_t ranked : profile.rankings[judge.cycles()].rows) {
    const Row& row = profile.rows[ranked];
    if (row.figures[judge.cycles()].amount.samples < kFewestApart || strata.size() == kMostStrata) continue;
    std::vector<Amount> own(rest.size());
    std::ranges::transform(row.figures, own.begin(), &Figures::amount);
    std::vector<events::Rate> rates = rates_of_row(overview, row);
    if (!events::topdown::measure_split(rates, judge.method(), events::topdown::Depth::level1)) continue;
    strata.push_back(std::move(rates));
    for (std::size_t event = 0; event < rest.size(); ++event) {
      rest[event] = {rest[event].samples - own[event].samples,
                     rest[event].total - std::min(own[event].total, rest[event].total),
                     std::max(0.0, rest[event].squares - own[event].squares)};
    }
  }
  strata.push_back(rates_of_amounts(rest));
  const std::optional<SlotSplit> weighed = events::topdown::measure_together(strata, judge.method());
  return weighed ? weighed
                 : events::topdown::measure_split(rates_of_amounts(all), judge.method(),
                                                  events::topdown::Depth::level2);
}

void add_method_notes(const Judge& judge, Overview& overview) {
  const EventOverview& ranking = overview.events[judge.cycles()];
  for (const EventOverview& event : overview.events) {
    const events::topdown::NameAndMode parts = events::topdown::without_mode(event.name);
    if (parts.name != "cycles" || parts.mode == judge.method().mode || event.amount.samples == 0) continue;
    overview.warnings.push_back(
        fmt::format("this is about {} alone, and leaves out {} samples of {}; choose with {}", ranking.name,
                    event.amount.samples, event.name,
                    parts.mode.empty() ? "--run" : fmt::format("-e topdown{}", parts.mode)));
  }
  if (judge.method().is_plain()) {
    const bool tried = std::ranges::any_of(overview.runs, [](const SelectedRun& run) {
      return std::ranges::any_of(run.stored.run.notes,
                                 [](const std::string& note) { return note.starts_with("top-down"); });
    });
    overview.notes.push_back(
        fmt::format("Issue slots were not counted, so the shares are bounds from plain events, and few "
                    "verdicts can be given.{}",
                    tried ? "" : " Record with -e topdown for the rest."));
    return;
  }
  double clocked = 0;
  bool has_clocks = false;
  for (const EventOverview& event : overview.events) {
    if (!is_turn_clock(event.name) || events::topdown::without_mode(event.name).mode != judge.method().mode)
      continue;
    has_clocks = true;
    clocked += static_cast<double>(event.amount.total);
  }
  const auto cycles = static_cast<double>(ranking.amount.total);
  if (has_clocks && clocked < kLeastCovered * cycles) {
    overview.notes.push_back(fmt::format(
        "Top-down events were counted during {:.0f}% of these cycles. The verdicts speak of that part alone.",
        100 * clocked / cycles));
  }
  if (!has_clocks) {
    overview.warnings.emplace_back(
        "too few counters were free to keep one for cycles, so the margins do not allow for rotation");
  }
}

}  // namespace

Explanation explain(const Selection& selection, const Breakdown& breakdown, bool reads_lines,
                    const ProfileSource& profile_of) {
  Breakdown ranking = breakdown;
  ranking.limit = breakdown.limit == 0 ? 0 : std::max(breakdown.limit, kMostStrata);
  ranking.totals = Totals::none;
  ranking.to_explain = true;
  Profile profile = profile_of(selection, ranking);
  const std::optional<Judge> judge = Judge::of(profile.overview, profile.keys);
  if (!judge) throw nothing_to_explain(profile.overview);

  const EventOverview& cycles = profile.overview.events[judge->cycles()];
  Explanation explanation{
      .keys = profile.keys, .cycles = cycles.name, .whole = split_of_whole(profile, *judge)};
  for (const events::topdown::Family* family : judge->method().families) {
    if (!judge->method().is_plain()) explanation.families.emplace_back(family->label);
  }
  explanation.rows_left_out = profile.rankings[judge->cycles()].rows_left_out;
  for (const std::size_t ranked : profile.rankings[judge->cycles()].rows) {
    const Row& row = profile.rows[ranked];
    const Amount& own = row.figures[judge->cycles()].amount;
    if (own.samples == 0) continue;
    if (breakdown.limit != 0 && explanation.rows.size() == breakdown.limit) {
      ++explanation.rows_left_out;
      continue;
    }
    const std::vector<events::Rate> rates = rates_of_row(profile.overview, row);
    ExplainedRow& explained = explanation.rows.emplace_back(
        ExplainedRow{row.labels, own.samples, share_of(own, cycles.amount), judge->verdict(rates)});
    judge->explain_doubt(explained.verdict, rates);
    if (const double clocked = events::topdown::clocked_cycles(rates, judge->method()); clocked > 0)
      explained.covered = std::min(1.0, clocked / static_cast<double>(own.total));
    explained.gain = gain_of(explained);
    explained.evidence = evidence_of(rates, judge->method());
  }
  add_method_notes(*judge, profile.overview);
  explanation.overview = std::move(profile.overview);
  add_hot_places(explanation, selection, reads_lines, profile_of);
  return explanation;
}

}  // namespace pmc::query
