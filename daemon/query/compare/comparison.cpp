// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "query/compare/matching.h"
#include "query/compare/side.h"

namespace pmc::query {
namespace {

/// A row with fewer samples on both sides together can never be significant, so it is not tested,
/// and does not make the test of the others stricter.
constexpr double kFewestTestedSamples = 10;

/// The 5% chance of any false mark is shared out, so that many rows do not hide a change of the whole.
constexpr double kFalseAlarmsInWholes = 0.02;
constexpr double kFalseAlarmsInRows = kFalseAlarms - kFalseAlarmsInWholes;

constexpr double kMostLostUnremarked = 0.01;
constexpr double kMostLostForVerdict = 0.1;
constexpr std::size_t kMostNotedRenames = 5;

/// Gives code the labels that it has on both sides.
Grouping::Relabel relabel_for(const Keys& keys, const Matching& matching) {
  return [&keys, &matching](const LabelInput& input, std::vector<Label>& labels) {
    const Hit& hit = input.hit;
    for (std::size_t key = 0; key < keys.size(); ++key) {
      if (keys[key]->name == "module") labels[key] = matching.module_name(*hit.module);
    }
    if (hit.code != nullptr) rename_function(keys, *hit.code, matching.function_name(*hit.code), labels);
  };
}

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

/// Tests every change of a family, and then marks those that stand out among so many.
class SignificanceTest {
 public:
  SignificanceTest(Per per, double false_alarms) : per_(per), false_alarms_(false_alarms) {}

  Change add(const Observed& base, const Observed& now) {
    const bool tested = base.evidence + now.evidence >= kFewestTestedSamples;
    tested_.push_back(tested);
    if (tested) {
      const double sampling = by_sampling_.emplace_back(chance_by_sampling(base, now));
      const auto by_variation = per_ == Per::run ? chance_by_runs : chance_by_windows;
      by_both_.push_back(sampling > false_alarms_ ? sampling : std::max(sampling, by_variation(base, now)));
    }
    return {.base_amount = base.amount,
            .amount = now.amount,
            .base_value = base.value,
            .value = now.value,
            .base_error = sampling_error(base),
            .error = sampling_error(now),
            .base_unsampled = base.unsampled,
            .unsampled = now.unsampled,
            .base_highest_run = base.highest,
            .lowest_run = now.lowest};
  }

  /// The changes must be in the order that they were weighed in.
  void mark(const std::vector<Change*>& changes) const {
    const std::vector<bool> beyond_sampling = significant_among(by_sampling_, false_alarms_);
    const std::vector<bool> significant = significant_among(by_both_, false_alarms_);
    for (std::size_t index = 0, verdict = 0; index < changes.size(); ++index) {
      if (!tested_[index]) continue;
      changes[index]->beyond_sampling = beyond_sampling[verdict];
      changes[index]->significant = significant[verdict++];
    }
  }

 private:
  Per per_;
  double false_alarms_;
  std::vector<bool> tested_;
  std::vector<double> by_sampling_;
  std::vector<double> by_both_;
};

void mark_changes(std::vector<EventComparison>& events, const SignificanceTest& of_wholes,
                  const SignificanceTest& of_rows) {
  std::vector<Change*> wholes;
  std::vector<Change*> rows;
  for (EventComparison& event : events) {
    wholes.push_back(&event.whole);
    for (Change& row : event.rows) rows.push_back(&row);
  }
  of_wholes.mark(wholes);
  of_rows.mark(rows);
}

void rank_by_effect(std::vector<Change>& rows) {
  std::ranges::sort(rows, [](const Change& a, const Change& b) {
    const double first = std::abs(a.value - a.base_value);
    const double second = std::abs(b.value - b.base_value);
    return std::tie(second, a.labels) < std::tie(first, b.labels);
  });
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

void compare_events(Comparison& result, Side& base, Side& now,
                    const std::vector<std::vector<Label>>& labels) {
  SignificanceTest of_wholes(result.per, kFalseAlarmsInWholes);
  SignificanceTest of_rows(result.per, kFalseAlarmsInRows);
  std::size_t stretches = SIZE_MAX;
  for (const EventOverview& event : result.now.events) {
    const auto before = counted_event(result.base, event.name);
    const auto after = counted_event(result.now, event.name);
    if (!before || !after) continue;
    const auto add = [&](SignificanceTest& test, std::optional<std::size_t> row) -> std::optional<Change> {
      const Observed first = base.observed(result.base, *before, row);
      const Observed second = now.observed(result.now, *after, row);
      if (row && !has_events(first.amount) && !has_events(second.amount)) return std::nullopt;
      stretches = std::min(stretches, std::max(first.exposure.stretches, second.exposure.stretches));
      Change change = test.add(first, second);
      change.base_per_second = per_second(first.amount, result.base.events[*before].active_seconds);
      change.per_second = per_second(second.amount, event.active_seconds);
      if (row) change.labels = labels[*row];
      return change;
    };
    EventComparison& compared =
        result.events.emplace_back(EventComparison{event.name, event.unit, add(of_wholes, {}).value()});
    for (std::size_t row = 0; row < labels.size(); ++row) {
      if (std::optional<Change> change = add(of_rows, row)) compared.rows.push_back(std::move(*change));
    }
  }
  mark_changes(result.events, of_wholes, of_rows);
  for (EventComparison& event : result.events) rank_by_effect(event.rows);
  warn_of_few_stretches(result, stretches);
}

double lost_part(const EventOverview& event) {
  const std::uint64_t taken = event.all_lost() + event.unfiltered.samples + event.idle.samples;
  return taken == 0 ? 0 : static_cast<double>(event.all_lost()) / static_cast<double>(taken);
}

/// Why the side's figures cannot pass for those of a healthy one; empty if they can.
std::string doubt_of(const Overview& side, const Overview& other, Per per) {
  for (const auto& [part, warning] : side.unmatched) {
    if (other.unmatched.contains(part)) return warning;
  }
  const auto tells = [&](const EventOverview& event) {
    return counted_event(other, event.name) &&
           (has_events(event.amount) || (side.filter.empty() && has_events(event.idle)));
  };
  if (std::ranges::none_of(side.events, tells)) {
    if (!side.unmatched.empty()) return side.unmatched.begin()->second;
    return side.filter.empty() ? "it has no samples; sample for longer, or raise --frequency"
                               : "no sample matches " + side.filter + "; check the filter with pmcctl report";
  }
  for (const EventOverview& event : side.events) {
    // An exact count makes up for lost samples.
    if (event.unfiltered_unsampled == 0 && lost_part(event) > kMostLostForVerdict)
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

Comparison compare(History& base, History& now, const Breakdown& breakdown, std::optional<Per> per) {
  Comparison result;
  result.keys = keys_to_compare(breakdown);
  result.per = choose_per(base, now, per, result.warnings);
  const unsigned fields = fields_of(result.keys);
  const Needs needs{grain_for(fields), result.per == Per::second, false, population_for(fields)};
  const Matching matching =
      has_key(result.keys, "module") ? match_modules(base, now, false, needs.population) : Matching();
  Grouping grouping(result.keys, breakdown.bucket, relabel_for(result.keys, matching));
  Side before(grouping, result.per);
  Side after(grouping, result.per);
  result.base = base.scan(needs, before);
  result.now = now.scan(needs, after);
  gather_remarks(result, result.base, result.now, "the base");
  gather_remarks(result, result.now, result.base, "the new side");
  compare_events(result, before, after, grouping.take_labels());
  if (result.events.empty()) {
    throw Error("the two sides have no event in common", "sample both with the same --events");
  }
  note_matching(result, matching);
  return result;
}

}  // namespace pmc::query
