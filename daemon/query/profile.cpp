// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/profile.h"

#include "events/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "base/text/calendar.h"
#include "base/text/quantity.h"
#include "query/active_time.h"
#include "query/batch_sums.h"
#include "query/grouping.h"
#include "query/inclusive.h"
#include "query/namesakes.h"
#include "query/rates.h"
#include "query/waits.h"

namespace pmc::query {
namespace {

constexpr auto kUsualSteps =
    std::to_array<Nanos>({kSecond, 10 * kSecond, kMinute, 10 * kMinute, kHour, 6 * kHour, kDay, 7 * kDay});
constexpr Nanos kMostUsualSteps = 100;
constexpr std::int64_t kMostWindowsForModuleTotals = 720;

/// Windows run a little over, so one that is less than half as long again still fits a step.
bool fits_step(Nanos window, Nanos step) {
  return window - step <= step / 2;
}

Nanos step_for(const History::Reach& reach) {
  const auto* const step = std::ranges::find_if(kUsualSteps, [&](Nanos usual) {
    return fits_step(reach.longest_window, usual) && reach.span / usual <= kMostUsualSteps;
  });
  return step == kUsualSteps.end() ? kUsualSteps.back() : *step;
}

/// The stretch of time that a row's rates are over.
struct Period {
  WallTime step = 0;
  std::vector<Label> of_run;  ///< By those keys that read only the run, such as the host.
  auto operator<=>(const Period&) const = default;
};

struct PeriodTimes {
  std::vector<ActiveTime> active;  ///< By event.
  std::vector<double> seconds;
};

/// What is kept for every row, shown or not.
struct RowState {
  const std::pair<const Period, PeriodTimes>* period = nullptr;
  const Owner* owner = nullptr;  ///< The one with most samples, if any has over half.
  std::int64_t owner_lead = 0;
  const Module* module = nullptr;  ///< That of the last hit.
};

class ProfileBuilder : public Visitor {
 public:
  ProfileBuilder(const Keys& keys, const Breakdown& breakdown, Nanos step)
      : keys_(keys),
        namesakes_(keys),
        grouping_(keys, breakdown.bucket, namesakes_.matter() ? mark_namesakes() : nullptr),
        step_(step),
        totals_(breakdown.totals),
        has_callers_((fields_of(keys) & (kModuleField | kCodeField)) != 0) {
    if (breakdown.to_explain) batches_.emplace();
  }

  void begin(const ScannedWindow& window) override {
    const WindowSpan& span = window.span;
    Period period{step_ == 0 ? 0 : text::step_start(span.middle(), step_)};
    for (const Key* key : keys_) {
      if (key->fields == kRunField) period.of_run.push_back(key->label({{}, *window.run}));
    }
    period_ = &*periods_.try_emplace(period).first;
    std::vector<ActiveTime>& active = period_->second.active;
    active.resize(std::max(active.size(), window.active.size()));
    for (std::size_t event = 0; event < window.active.size(); ++event) {
      active[event].add(*window.run, span.from, span.to, window.active[event]);
    }
    longest_window_ = std::max(longest_window_, span.to - span.from);
    grouping_.begin(*window.run, period.step);
    if (batches_) batches_->next_window();
    // A step in which nothing ran is a row too.
    if ((fields_of(keys_) & ~(kTimeField | kRunField)) == 0) row_of({});
  }

  void hit(const Hit& hit) override {
    const std::uint32_t row = row_of(hit);
    amounts_.add_self(hit, row);
    if (batches_) batches_->add(hit.event, row, hit.amount.total, hit.is_at_entry());
    if (hit.operation != nullptr) outcomes_[{hit.event, row}].add(*hit.operation);

    RowState& state = states_[row];
    const auto votes = static_cast<std::int64_t>(hit.amount.samples);
    state.owner_lead += state.owner == hit.owner ? votes : -votes;
    if (state.owner_lead < 0 || state.owner == nullptr) {
      state.owner = hit.owner;
      state.owner_lead = -state.owner_lead;
    }
    if (hit.module != state.module) modules_.insert(state.module = hit.module);
    if (hit.callers.empty() || !has_callers_) return;
    const auto row_of_caller = [&](const Caller& caller) {
      return with_family(with_state(grouping_.row_of(hit, caller)));
    };
    caller_rows_.add(hit, with_family(row), row_of_caller, amounts_);
  }

  /// After this, the names of functions are no longer needed.
  void settle_rows();
  void fill(Profile& profile, std::size_t limit);

 private:
  Grouping::Relabel mark_namesakes() {
    return [this](const LabelInput& of, std::vector<Label>& labels) { namesakes_.mark(of.hit, labels); };
  }

  std::uint32_t row_of(const Hit& hit) { return with_state(grouping_.row_of(hit)); }

  std::uint32_t with_state(std::size_t row) {
    if (row == states_.size()) states_.push_back({period_});
    return row;
  }

  /// Rows that differ only by their namesakes' marks are a family. Tables without stacks never ask.
  std::uint32_t with_family(std::uint32_t row) {
    while (caller_rows_.size() <= row)
      caller_rows_.add_row(hash_of(std::span(grouping_.labels(caller_rows_.size())).first(keys_.size())));
    return row;
  }

  /// Row N goes into row `numbers[N]`.
  void join_rows(const std::vector<std::uint32_t>& numbers);
  [[nodiscard]] Outcomes outcomes(std::size_t event, std::size_t row) const;
  [[nodiscard]] std::vector<std::size_t> ranked(std::size_t event) const;
  /// Rows that only call others stay last, unless totals rank them.
  [[nodiscard]] bool leads(std::size_t event, std::size_t row) const {
    return is_row_of_stall(keys_, labels_[row]) &&
           (totals_ == Totals::ranked || has_events(amounts_.self(event, row)));
  }
  Row make_row(std::size_t row, const Overview& overview);
  void add_notes(Profile& profile) const;

  const Keys& keys_;
  NamesakeRows namesakes_;
  Grouping grouping_;
  Nanos step_;
  Totals totals_;
  bool has_callers_;  ///< If not, a hit's callers are in its own row.
  std::map<Period, PeriodTimes> periods_;
  std::pair<const Period, PeriodTimes>* period_ = nullptr;
  std::vector<RowState> states_;
  InclusiveSums amounts_;
  std::optional<BatchSums> batches_;
  CallerRows caller_rows_;
  std::map<std::pair<std::size_t, std::size_t>, Outcomes> outcomes_;  ///< By event and row.
  std::vector<std::vector<Label>> labels_;
  std::unordered_set<const Module*> modules_;
  Nanos longest_window_ = 0;
};

Metrics metrics_of(const Overview& overview, const std::vector<Figures>& figures) {
  if (overview.population != Population::samples || figures.size() < 2) return {};
  const std::vector<events::Rate> rates = rates_of(overview, [&](std::size_t event) {
    return RowAmount{figures[event].amount, figures[event].active_seconds};
  });
  return rates.size() < 2 ? Metrics() : events::derive_metrics(rates);
}

void ProfileBuilder::join_rows(const std::vector<std::uint32_t>& numbers) {
  if (numbers.size() <= labels_.size()) return;
  std::vector<RowState> states(labels_.size());
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    RowState& state = states[numbers[row]];
    if (state.period == nullptr || states_[row].owner_lead > state.owner_lead) state = states_[row];
  }
  states_ = std::move(states);
  amounts_.renumber(numbers);
  if (batches_) batches_->renumber(numbers);
  for (const auto& [key, part] : std::exchange(outcomes_, {}))
    outcomes_[{key.first, numbers[key.second]}] += part;
}

Outcomes ProfileBuilder::outcomes(std::size_t event, std::size_t row) const {
  const auto found = outcomes_.find({event, row});
  return found == outcomes_.end() ? Outcomes() : found->second;
}

std::vector<std::size_t> ProfileBuilder::ranked(std::size_t event) const {
  struct Rank {
    WallTime step = 0;
    std::tuple<double, std::uint64_t, std::uint64_t> weight;
    std::size_t row = 0;
  };
  std::vector<Rank> ranks;
  ranks.reserve(states_.size());
  for (std::size_t row = 0; row < states_.size(); ++row) {
    const auto& [period, times] = *states_[row].period;
    const Amount inclusive = amounts_.inclusive(event, row);
    if (!has_events(inclusive) && (step_ == 0 || keys_.size() != 1 || times.seconds[event] <= 0)) continue;
    std::pair totals(amounts_.self(event, row).total, inclusive.total);
    if (totals_ == Totals::ranked) std::swap(totals.first, totals.second);
    ranks.push_back({period.step, {outcomes(event, row).waited, totals.first, totals.second}, row});
  }
  std::ranges::sort(ranks, [&](const Rank& a, const Rank& b) {
    if (a.step != b.step) return a.step < b.step;
    return a.weight != b.weight ? a.weight > b.weight : labels_[a.row] < labels_[b.row];
  });
  std::vector<std::size_t> rows(ranks.size());
  std::ranges::transform(ranks, rows.begin(), &Rank::row);
  return rows;
}

Row ProfileBuilder::make_row(std::size_t row, const Overview& overview) {
  const RowState& state = states_[row];
  Row made{.labels = std::move(labels_[row]), .step = state.period->first.step};
  for (std::size_t event = 0; event < overview.events.size(); ++event) {
    made.figures.push_back(
        {amounts_.self(event, row), state.period->second.seconds[event], amounts_.inclusive(event, row)});
    if (overview.population != Population::samples) made.outcomes.push_back(outcomes(event, row));
    if (!batches_) continue;
    RowAmount& detailed = made.to_explain.emplace_back(batches_->of(event, row));
    detailed.amount = made.figures.back().amount;
    detailed.seconds = made.figures.back().active_seconds;
  }
  if (has_key(keys_, "pid") && !has_key(keys_, "process") && state.owner != nullptr) {
    const auto pid = std::ranges::find(keys_, "pid", &Key::name) - keys_.begin();
    if (made.labels[pid] != Label()) made.process = state.owner->process;
  }
  if (!made.only_calls() && !batches_) made.metrics = metrics_of(overview, made.figures);
  return made;
}

void ProfileBuilder::settle_rows() {
  labels_ = grouping_.take_labels();
  const auto numbers = namesakes_.matter() ? namesakes_.settle(labels_) : std::vector<std::uint32_t>();
  join_rows(numbers);
  std::exchange(caller_rows_, {}).finish(numbers, amounts_);
}

void ProfileBuilder::fill(Profile& profile, std::size_t limit) {
  const std::size_t events = profile.overview.events.size();
  for (auto& [period, times] : periods_) {
    times.active.resize(events);
    for (const ActiveTime& active : times.active) times.seconds.push_back(active.seconds());
  }

  std::vector<std::size_t> shown;
  std::vector<std::size_t> indices(states_.size(), SIZE_MAX);
  for (std::size_t event = 0; event < events; ++event) {
    Profile::Ranking& ranking = profile.rankings.emplace_back();
    if (profile.overview.events[event].auxiliary) continue;
    std::map<WallTime, std::size_t> shown_in_step;
    std::vector<std::size_t> rows = ranked(event);
    if (profile.overview.stalls_first && step_ == 0 && holds_waits(profile.overview.events[event].name))
      put_stalls_first(rows, limit, [&](std::size_t row) { return leads(event, row); });
    for (const std::size_t row : rows) {
      if (limit != 0 && shown_in_step[states_[row].period->first.step]++ >= limit) {
        ++ranking.rows_left_out;
        ranking.left_out += amounts_.self(event, row);
        continue;
      }
      if (indices[row] == SIZE_MAX) {
        indices[row] = shown.size();
        shown.push_back(row);
      }
      ranking.rows.push_back(indices[row]);
    }
  }
  profile.rows.reserve(shown.size());
  for (const std::size_t row : shown) profile.rows.push_back(make_row(row, profile.overview));
  add_notes(profile);
}

void ProfileBuilder::add_notes(Profile& profile) const {
  Overview& overview = profile.overview;
  if (step_ != 0 && !fits_step(longest_window_, step_)) {
    overview.warnings.push_back(
        fmt::format("stored windows of up to {} are longer than the step; each is shown at its middle",
                    text::format_duration(longest_window_)));
  }
  std::map<std::string, std::set<std::string>> builds;  // By the name of their file.
  for (const Module* module : modules_) {
    if (traits_of(module->kind).in_file) builds[module->name].insert(module->identity);
  }
  std::erase_if(builds, [](const auto& file) { return file.second.size() == 1; });
  if (!builds.empty() && has_key(keys_, "module") && !has_key(keys_, "build")) {
    overview.notes.push_back(fmt::format(
        "Several builds of {}{} share their rows; add build to --by to tell them apart.",
        builds.begin()->first, builds.size() > 1 ? fmt::format(" and of {} more", builds.size() - 1) : ""));
  }
  if ((fields_of(keys_) & kOffsetField) != 0) warn_of_skid(overview);
}

/// Gives the hits of the event that holds waits to a builder of their own.
class WaitsApart : public Visitor {
 public:
  WaitsApart(ProfileBuilder& waits, ProfileBuilder& others) : waits_(waits), others_(others) {}

  void begin(const ScannedWindow& window) override {
    waits_.begin(window);
    others_.begin(window);
  }
  void hit(const Hit& hit) override { (hit.of_waits ? waits_ : others_).hit(hit); }

 private:
  ProfileBuilder& waits_;
  ProfileBuilder& others_;
};

/// They have yielded their metrics.
void drop_auxiliary_events(Profile& profile) {
  std::vector<EventOverview>& events = profile.overview.events;
  if (std::ranges::none_of(events, &EventOverview::auxiliary)) return;
  for (auto event = std::ssize(events) - 1; event >= 0; --event) {
    if (!events[event].auxiliary) continue;
    events.erase(events.begin() + event);
    profile.rankings.erase(profile.rankings.begin() + event);
    for (Row& row : profile.rows) row.figures.erase(row.figures.begin() + event);
  }
  profile.overview.notes.emplace_back(
      "Top-down events are shown only as metrics. pmcctl explain says what they mean, and -e topdown lists "
      "them.");
}

bool has_stacks(const Overview& overview, bool of_waits) {
  return std::ranges::any_of(overview.events, [&](const EventOverview& event) {
    return holds_waits(event.name) == of_waits && event.with_stack.samples > 0;
  });
}

}  // namespace

bool wants_callers(History& history, const Keys& keys, Totals totals) {
  const unsigned fields = fields_of(keys);
  if (totals == Totals::none || (fields & (kModuleField | kCodeField)) == 0) return false;
  return totals == Totals::ranked || (fields & kCodeField) != 0 ||
         history.windows_near() <= kMostWindowsForModuleTotals;
}

bool Row::only_calls() const {
  return std::ranges::none_of(figures, [](const Figures& each) { return has_events(each.amount); }) &&
         std::ranges::any_of(figures, [](const Figures& each) { return each.inclusive.samples > 0; });
}

bool Profile::is_apart(std::size_t event) const {
  return waits && holds_waits(overview.events[event].name);
}

Profile make_profile(History& history, const Breakdown& breakdown) {
  Profile profile;
  profile.keys = keys_named(breakdown.by);
  const bool timeline = has_key(profile.keys, "time");
  if (timeline) profile.step = breakdown.step != 0 ? breakdown.step : step_for(history.reach());
  ProfileBuilder builder(profile.keys, breakdown, profile.step);
  // An explanation looks at the first instructions of functions.
  const bool with_offsets = breakdown.to_explain && (fields_of(profile.keys) & kCodeField) != 0;
  const unsigned fields = fields_of(profile.keys) | (with_offsets ? unsigned{kOffsetField} : 0U);
  const Population population = population_for(fields, breakdown.loads);
  const bool callers =
      population == Population::samples && wants_callers(history, profile.keys, breakdown.totals);
  Profile waits;
  if (population == Population::samples)
    waits.keys = keys_for_waits(breakdown.by, breakdown.waits_by, history.stalls_first());
  ProfileBuilder waits_builder(waits.keys, breakdown, 0);
  WaitsApart both(waits_builder, builder);
  profile.overview = history.scan({.grain = grain_for(fields),
                                   .each_window = timeline || breakdown.to_explain,
                                   .callers = callers,
                                   .population = population,
                                   .fields = fields | fields_of(waits.keys),
                                   .auxiliary = population == Population::samples},
                                  waits.keys.empty() ? static_cast<Visitor&>(builder) : both);
  const bool apart = !waits.keys.empty() && profile.overview.has_waits();
  profile.inclusive = apart ? has_stacks(profile.overview, false) : profile.overview.has_stacks();
  builder.settle_rows();
  waits_builder.settle_rows();
  history.forget_functions();
  builder.fill(profile, breakdown.limit);
  if (apart) {
    waits.overview = profile.overview;
    waits.inclusive =
        has_stacks(waits.overview, true) && (fields_of(waits.keys) & (kModuleField | kCodeField)) != 0;
    waits_builder.fill(waits, breakdown.limit);
    add_notes(profile.overview.notes, waits.overview.notes);
    drop_auxiliary_events(waits);
    profile.waits = std::make_shared<Profile>(std::move(waits));
  }

  std::vector<Figures> all;
  for (const EventOverview& event : profile.overview.events)
    all.push_back({event.amount, event.active_seconds});
  profile.metrics = metrics_of(profile.overview, all);
  if (!breakdown.to_explain) drop_auxiliary_events(profile);
  return profile;
}

Profile with_limit(Profile profile, std::size_t limit) {
  const std::vector<Row> all = std::exchange(profile.rows, {});
  std::unordered_map<std::size_t, std::size_t> indices;
  for (std::size_t event = 0; event < profile.rankings.size(); ++event) {
    Profile::Ranking& ranking = profile.rankings[event];
    for (; ranking.rows.size() > limit; ranking.rows.pop_back()) {
      ++ranking.rows_left_out;
      ranking.left_out += all[ranking.rows.back()].figures[event].amount;
    }
    for (std::size_t& row : ranking.rows) {
      const auto [index, added] = indices.try_emplace(row, profile.rows.size());
      if (added) profile.rows.push_back(all[row]);
      row = index->second;
    }
  }
  return profile;
}

}  // namespace pmc::query
