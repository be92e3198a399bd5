// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "query/compare/causes.h"
#include "query/compare/matching.h"
#include "query/compare/metric_changes.h"
#include "query/compare/significance.h"
#include "query/waits.h"

namespace pmc::query {
namespace {

constexpr double kMostLostUnremarked = 0.01;
constexpr double kMostLostForVerdict = 0.1;
constexpr std::size_t kMostNotedRenames = 5;

Keys keys_to_compare(const Breakdown& breakdown) {
  Keys keys = keys_named(breakdown.by);
  for (const char* name : {"time", "run"}) {
    if (has_key(keys, name)) {
      throw UsageError(fmt::format("diff cannot match rows by {}", name),
                       "leave it out of --by, or use report");
    }
  }
  return keys;
}

std::optional<std::size_t> counted_event(const Overview& side, const std::string& name) {
  const auto event = std::ranges::find(side.events, name, &EventOverview::name);
  if (event == side.events.end() || event->active_seconds <= 0) return std::nullopt;
  return event - side.events.begin();
}

void warn_of_few_stretches(Comparison& result, std::size_t stretches) {
  if (result.per == Per::run && stretches < kFewestRuns) {
    result.warnings.emplace_back(
        "each side is one run, so only sampling error is allowed for, and not how runs vary; record with "
        "--repeat 5");
  } else if (result.per == Per::second && stretches < kFewestWindows) {
    result.warnings.push_back(fmt::format(
        "neither side has {} windows, so only sampling error is allowed for, and not how the work varies; "
        "sample for longer, or with a shorter --window",
        kFewestWindows));
  }
}

/// Turns both sides' figures into changes, and tests them.
class EventComparer {
 public:
  EventComparer(Comparison& result, Side& base, Side& now) : result_(result), base_(base), now_(now) {}

  void compare(ComparedRows& rows) {
    const std::size_t row_count = rows.finish(result_.base, result_.now);
    std::size_t stretches = SIZE_MAX;
    for (const EventOverview& event : result_.now.events) {
      if (event.auxiliary || !counted_event(result_.base, event.name) ||
          !counted_event(result_.now, event.name))
        continue;
      EventComparison& compared = result_.events.emplace_back(EventComparison{event.name, event.unit});
      const auto [first, second] = observe(compared, {}, false);
      stretches = std::min(stretches, std::max(first.exposure.stretches, second.exposure.stretches));
      compared.whole = change_of(compared, {}, false);
      for (std::uint32_t row = 0; row < row_count; ++row) {
        const auto [before, after] = observe(compared, row, result_.inclusive);
        if (!has_events(before.amount) && !has_events(after.amount)) continue;
        if (before.evidence + after.evidence < kFewestTestedSamples && rows.hides_small_rows()) {
          ++compared.small_rows;
          continue;
        }
        compared.rows.push_back({change_of(compared, row, false),
                                 row,
                                 {},
                                 result_.inclusive ? change_of(compared, row, true) : Change()});
      }
    }
    mark();
    for (EventComparison& event : result_.events) {
      rows.arrange(event, result_.by_totals);
      event.times_to_decide = times_to_decide(event);
    }
    warn_of_few_stretches(result_, stretches);
  }

 private:
  std::pair<Observed, Observed> observe(const EventComparison& event, std::optional<std::size_t> row,
                                        bool inclusive) {
    return {base_.observed(result_.base, counted_event(result_.base, event.name).value(), row, inclusive),
            now_.observed(result_.now, counted_event(result_.now, event.name).value(), row, inclusive)};
  }

  SignificanceTest& test_of(bool of_row, bool inclusive) {
    return inclusive ? of_totals_ : of_row ? of_rows_ : of_wholes_;
  }

  Change change_of(const EventComparison& event, std::optional<std::size_t> row, bool inclusive) {
    const auto [before, after] = observe(event, row, inclusive);
    Change change = test_of(row.has_value(), inclusive).add(before, after);
    const auto rate = [&](const Overview& side, const Amount& amount) {
      return per_second(amount, side.events[counted_event(side, event.name).value()].active_seconds);
    };
    change.base_per_second = rate(result_.base, before.amount);
    change.per_second = rate(result_.now, after.amount);
    return change;
  }

  void mark() {
    std::vector<Change*> wholes;
    std::vector<Change*> rows;
    std::vector<Change*> totals;
    for (EventComparison& event : result_.events) {
      wholes.push_back(&event.whole);
      for (RowChange& row : event.rows) {
        rows.push_back(&row);
        if (result_.inclusive) totals.push_back(&row.inclusive);
      }
    }
    of_wholes_.mark(wholes);
    of_rows_.mark(rows);
    of_totals_.mark(totals);
  }

  std::size_t times_to_decide(const EventComparison& event) {
    const auto times = [&](std::optional<std::size_t> row, bool inclusive) {
      const auto [before, after] = observe(event, row, inclusive);
      return test_of(row.has_value(), inclusive).times_to_decide(before, after);
    };
    const RowChange* row = largest_undecided(result_, event);
    return std::max(event.whole.undecided() ? times({}, false) : 0,
                    row != nullptr ? times(row->number, result_.by_totals) : 0);
  }

  Comparison& result_;
  Side& base_;
  Side& now_;
  SignificanceTest of_wholes_{result_.per, kFalseAlarmsInWholes};
  SignificanceTest of_rows_{result_.per, kFalseAlarmsInRows};
  SignificanceTest of_totals_{result_.per, kFalseAlarmsInRows};
};

/// A cut stack adds nothing to the callers that it lost, which would look like a change in those.
void warn_of_cut_stacks(Comparison& result) {
  constexpr double kMostUnremarked = 0.05;
  for (const EventOverview& event : result.now.events) {
    const auto other = counted_event(result.base, event.name);
    if (event.auxiliary || !other || event.amount.samples == 0 ||
        result.base.events[*other].amount.samples == 0)
      continue;
    const auto whole = [](const EventOverview& side) {
      return static_cast<double>(side.with_stack.samples - side.truncated.samples) /
             static_cast<double>(side.amount.samples);
    };
    const double before = whole(result.base.events[*other]);
    if (std::abs(before - whole(event)) <= kMostUnremarked) continue;
    result.warnings.push_back(
        fmt::format("{:.0f}% of the base's samples have whole stacks, and {:.0f}% of the new side's, so "
                    "totals differ for that reason too",
                    100 * before, 100 * whole(event)));
    return;
  }
}

double lost_part(const EventOverview& event) {
  const std::uint64_t taken = event.samples_taken();
  return taken == 0 ? 0 : static_cast<double>(event.all_lost()) / static_cast<double>(taken);
}

/// Why the side's figures cannot pass for those of a healthy one; empty if they can.
std::string doubt_of(const Overview& side, const Overview& other, Per per) {
  for (const auto& [part, warning] : side.unmatched) {
    if (other.unmatched.contains(part)) return warning;
  }
  const auto tells = [&](const EventOverview& event) {
    return counted_event(other, event.name) && (has_events(event.amount) || has_events(event.idle_threads) ||
                                                (side.filter.empty() && has_events(event.idle)));
  };
  if (std::ranges::none_of(side.events, tells)) {
    if (!side.unmatched.empty()) return side.unmatched.begin()->second;
    return side.filter.empty() ? "it has no samples; sample for longer, or raise --frequency"
                               : "no sample matches " + side.filter + "; check the filter with pmcctl report";
  }
  for (const EventOverview& event : side.events) {
    // An exact count makes up for lost samples.
    if (!event.auxiliary && event.unfiltered_unsampled == 0 && lost_part(event) > kMostLostForVerdict)
      return fmt::format("it lost {} samples of {}; sample with a lower --frequency", event.all_lost(),
                         event.name);
  }
  for (const SelectedRun& run : side.runs) {
    if (per == Per::run && !run.stored.ended)
      return fmt::format("run {} has not ended, so its total is not known; choose another, or --per second",
                         run.stored.id);
  }
  return "";
}

void gather_remarks(Comparison& result, const Overview& side, const Overview& other, const char* name) {
  if (side.windows == 0) {
    throw Error(fmt::format("{}: {}", name, side.warnings.empty() ? "no samples" : side.warnings.back()));
  }
  for (const std::string& warning : side.warnings) result.warnings.push_back(name + (": " + warning));
  if (const std::string doubt = doubt_of(side, other, result.per); !doubt.empty() && other.windows > 0) {
    if (result.doubt.empty()) result.doubt = name + (": " + doubt);
    if (std::ranges::count(side.warnings, doubt) == 0) result.warnings.push_back(name + (": " + doubt));
  }
  for (const std::string& note : side.notes) {
    if (std::ranges::find(result.notes, note) == result.notes.end()) result.notes.push_back(note);
  }
  const auto command = [](const SelectedRun& run) { return command_of(run.stored.run); };
  if (result.per == Per::run &&
      std::ranges::count(side.runs, command(side.runs.front()), command) < std::ssize(side.runs)) {
    result.warnings.push_back(fmt::format(
        "{} is the mean of runs of different commands; --run and --base-run choose among them", name));
  }
  for (const EventOverview& event : side.events) {
    if (event.auxiliary) continue;
    if (!counted_event(other, event.name)) {
      result.warnings.push_back(fmt::format("only {} counted {}, so it is left out", name, event.name));
    } else if (lost_part(event) > kMostLostUnremarked) {
      result.warnings.push_back(fmt::format("{} lost {} samples of {}, so its figures may read low", name,
                                            event.all_lost(), event.name));
    }
  }
}

void note_matching(Comparison& result, const Matching& matching) {
  const std::size_t noted = std::min(matching.renamed.size(), kMostNotedRenames);
  for (const auto& [removed, added] : std::span(matching.renamed).first(noted))
    result.notes.push_back(fmt::format("The base's {} is taken to be {}.", removed, added));
  if (noted < matching.renamed.size())
    result.notes.push_back(fmt::format("{} more files are paired so.", matching.renamed.size() - noted));
  if (!matching.merged.empty() && (fields_of(result.keys) & kCodeField) != 0) {
    result.notes.push_back(fmt::format(
        "Functions that share a name and cannot be paired across builds share a row: {}{}.",
        matching.merged.front(),
        matching.merged.size() > 1 ? fmt::format(" and {} more", matching.merged.size() - 1) : ""));
  }
}

/// Gives each event its keys, and puts stalls first.
void arrange_waits(Comparison& result, const Keys& wait_keys, std::size_t limit) {
  for (EventComparison& event : result.events) {
    event.keys = holds_waits(event.name) && !wait_keys.empty() ? wait_keys : result.keys;
    if (result.tree || !result.now.stalls_first || !holds_waits(event.name)) continue;
    put_stalls_first(event.rows, limit, [&](const RowChange& row) {
      const Change& change = result.ranked(row);
      return is_row_of_stall(event.keys, row.labels) && change.base_value + change.value > 0;
    });
  }
}

Per choose_per(History& base, History& now, std::optional<Per> asked, std::vector<std::string>& warnings) {
  if (asked == Per::second) return Per::second;
  const History::Coverage before = base.coverage();
  const History::Coverage after = now.coverage();
  const bool whole = before.whole_runs && after.whole_runs;
  if (asked && !whole)
    warnings.emplace_back("a range cuts through a run, which counts only with its part inside");
  return asked || (whole && before.only_commands && after.only_commands) ? Per::run : Per::second;
}

}  // namespace

const RowChange* largest_undecided(const Comparison& comparison, const EventComparison& event) {
  const RowChange* largest = nullptr;
  for (const RowChange& row : event.rows) {
    const Change& change = comparison.ranked(row);
    if (change.undecided() &&
        (largest == nullptr || std::abs(change.effect()) > std::abs(comparison.ranked(*largest).effect())))
      largest = &row;
  }
  return largest;
}

Comparison compare(History& base, History& now, const Breakdown& breakdown, std::optional<Per> per,
                   const std::optional<CallQuery>& tree, Matching* matched) {
  Comparison result{.keys = tree ? call_keys() : keys_to_compare(breakdown)};
  if (tree) result.tree = tree->view;
  result.per = choose_per(base, now, per, result.warnings);
  const unsigned fields = fields_of(result.keys);
  const Population population = population_for(fields);
  const bool callers =
      tree || (population == Population::samples && wants_callers(base, result.keys, breakdown.totals) &&
               wants_callers(now, result.keys, breakdown.totals));
  const Needs needs{.grain = tree ? Grain::stack : grain_for(fields),
                    .each_window = result.per == Per::second,
                    .callers = callers,
                    .population = population,
                    .fields = fields,
                    .auxiliary = !tree && population == Population::samples};
  const Matching matching =
      has_key(result.keys, "module") ? match_modules(base, now, callers, population) : Matching();
  const Keys wait_keys = tree ? Keys() : keys_for_waits(breakdown.by, breakdown.waits_by, now.stalls_first());
  const CallQuery calls = tree.value_or(CallQuery()).with_stalls_first(now.stalls_first());
  const auto rows =
      tree ? tree_rows(calls, matching) : table_rows(result.keys, wait_keys, breakdown.bucket, matching);
  Side before(*rows, result.per, callers);
  Side after(*rows, result.per, callers);
  result.base = base.scan(needs, before);
  result.now = now.scan(needs, after);
  gather_remarks(result, result.base, result.now, "the base");
  gather_remarks(result, result.now, result.base, "the new side");
  result.by_totals = tree || (callers && breakdown.totals == Totals::ranked);
  const auto lacks_stacks = [](const Overview& side) {
    return !side.has_stacks() &&
           std::ranges::any_of(side.events, [](const auto& event) { return event.amount.samples > 0; });
  };
  result.inclusive = callers && !lacks_stacks(result.base) && !lacks_stacks(result.now);
  if (result.by_totals && !result.inclusive) {
    throw Error(fmt::format("{} has no call stacks, and so no totals",
                            lacks_stacks(result.base) ? "the base" : "the new side"),
                "sample both sides with --stacks unwind or --stacks fp");
  }
  EventComparer(result, before, after).compare(*rows);
  if (result.events.empty()) {
    throw Error("the two sides have no event in common", "sample both with the same --events");
  }
  arrange_waits(result, wait_keys, breakdown.limit);
  compare_metrics(result, before, after);
  find_causes(result, before, after);
  if (result.by_totals) warn_of_cut_stacks(result);
  note_matching(result, matching);
  if (matched != nullptr) *matched = matching;
  return result;
}

}  // namespace pmc::query
