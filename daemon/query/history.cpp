// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/os/perf_event.h"
#include "base/text/calendar.h"
#include "base/text/suggest.h"
#include "events/names.h"
#include "query/hit_reader.h"
#include "query/waits.h"
#include "query/wall.h"

namespace pmc::query {
namespace {

[[noreturn]] void fail_for_lack_of(const std::string& name, const Overview& overview,
                                   const std::vector<std::string>& met) {
  const std::string choices = "this range has " + text::comma_list(met);
  for (const MissingEvent& event : overview.missing()) {
    if (event.name == name) throw Error(fmt::format("{} was not sampled ({})", name, event.reason), choices);
  }
  throw Error(fmt::format("no event '{}' was sampled", name), text::suggestion(name, met, choices));
}

void check_wall(const Overview& overview, const std::vector<std::string>& met) {
  const std::vector<MissingEvent> missing = overview.missing();
  for (const std::string_view part : kWallParts) {
    if (std::ranges::count(met, part) > 0) continue;
    if (std::ranges::count(missing, part, &MissingEvent::name) > 0)
      fail_for_lack_of(std::string(part), overview, met);
    throw Error(fmt::format("wall needs {}, and this range has only {}", part, text::comma_list(met)),
                "sample with -e wall");
  }
  const auto wall = std::ranges::find(overview.events, events::kWallPreset, &EventOverview::name);
  if (wall->active_seconds <= 0)
    throw Error("cpu-clock and off-cpu were never sampled together in this range", "sample with -e wall");
}

}  // namespace

History::History(Selection selection, WallTime now, const std::shared_ptr<store::Scan>& live)
    : selection_(std::move(selection)), now_(now) {
  if (live) stores_ = open_stores_of("memory", {live}, 0, selection_, matcher_);
  open_stores();
  drop_filtered_runs();
  if (!selection_.run.empty()) choose_run();
  const MarkFinder marks = [&](const std::string& name) { return find_marks(name); };
  range_ = parse_range(selection_.since, selection_.until, now, marks, selection_.names);
  const Filter& filter = selection_.filter;
  times_ = {patterns_of(filter.patterns, "time"), patterns_of(filter.excluded, "time"), filter.step, now,
            marks};
  range_ = times_.narrowed(range_);
  if (range_.since != INT64_MIN && range_.until != INT64_MAX) widen_to_a_window();
}

History::~History() = default;

void History::open_stores() {
  std::map<store::RunIdentity, std::vector<WindowSpan>> seen;
  const auto hours_of = [&](const SelectedRun& run) -> auto& {
    return seen[store::identity_of(run.stored.run)];
  };
  std::size_t place = stores_.size();
  if (selection_.dirs.size() > 1) os::allow_many_files();
  for (const std::string& dir : selection_.dirs) {
    auto files = open_stores_of(dir, store::open_scans(dir, warnings_), place++, selection_, matcher_);
    bool repeats = false;
    for (const auto& opened : files) {
      for (const auto& [id, run] : opened->runs) {
        for (const WindowSpan& hour : hours_of(run)) opened->repeated.emplace(id, hour);
        repeats = repeats || !hours_of(run).empty();
      }
    }
    if (repeats)
      warnings_.push_back(dir + " holds samples that an earlier --dir holds too; they are counted once");
    for (auto& opened : files) {
      for (const WindowSpan& hour : opened->hours) {
        if (const auto run = opened->runs.find(hour.run); run != opened->runs.end())
          hours_of(run->second).push_back(hour);
      }
      stores_.push_back(std::move(opened));
    }
  }
}

void History::choose_run() {
  for (const auto& opened : stores_) {
    const RunId last = opened->runs.empty() ? 0 : opened->runs.rbegin()->first;
    if (!opened->choose_run(selection_.run)) {
      throw Error(
          fmt::format("{} holds no run '{}'", opened->dir, selection_.run),
          fmt::format("give 'last', a number up to {} or a range such as 1-5; report --by run lists them",
                      last));
    }
  }
}

/// A run that the filter leaves out adds nothing to the time that rates are over.
void History::drop_filtered_runs() {
  std::set<std::shared_ptr<OpenStore::Runs>> emptied;
  for (const auto& opened : stores_) {
    if (std::erase_if(opened->runs, [&](const auto& run) { return !matcher_.passes(run.second); }) > 0 &&
        opened->runs.empty()) {
      emptied.insert(opened->shared_runs);
    }
  }
  std::erase_if(stores_, [&](const auto& opened) { return emptied.contains(opened->shared_runs); });
}

std::vector<WallTime> History::find_marks(const std::string& name) {
  std::vector<WallTime> times;
  std::vector<std::string> known;
  for (const auto& opened : stores_) {
    const std::vector<WallTime> found = opened->scan->marks(name);
    times.insert(times.end(), found.begin(), found.end());
  }
  if (stores_.size() > 1) std::ranges::sort(times);
  if (!times.empty()) return times;
  for (const auto& opened : stores_) {
    for (std::string& other : opened->scan->mark_names()) known.push_back(std::move(other));
  }
  throw Error(fmt::format("there is no mark '{}' from root or the store's owner", name),
              text::suggestion(name, known, "pmcctl mark sets one, and reports list them"));
}

template <typename Action>
void History::for_each_hour(const Action& action) {
  for (const auto& opened : stores_) {
    for (const WindowSpan& hour : opened->hours) {
      if (opened->runs.contains(hour.run) && overlaps(hour, range_)) action(*opened, hour);
    }
  }
}

/// Someone who asks for ten minutes of what is now an hour is better served by that hour than by nothing.
void History::widen_to_a_window() {
  bool any = false;
  Range wider = range_;
  for_each_hour([&](OpenStore& opened, const WindowSpan& hour) {
    if (any) return;
    for (const WindowSpan& window : opened.scan->windows(hour)) {
      any = any || belongs_to(window, range_);
      if (window.from <= range_.since && window.to >= range_.until) {
        wider = {std::min(wider.since, window.middle()), std::max(wider.until, window.middle() + 1)};
      }
    }
  });
  if (any || (wider.since == range_.since && wider.until == range_.until)) return;
  range_ = wider;
  warnings_.emplace_back("the range lies inside one stored window, so all of that window is shown");
}

std::vector<ScannedWindow> History::windows() {
  std::vector<ScannedWindow> windows;
  for_each_hour([&](OpenStore& opened, const WindowSpan& hour) {
    for (const WindowSpan& span :
         read_or([&] { return opened.scan->windows(hour); }, std::vector<WindowSpan>())) {
      if (belongs_to(span, range_) && times_.passes(span) && !opened.repeats(hour.run, span.middle()))
        windows.push_back({&opened.runs.at(hour.run), span});
    }
  });
  return windows;
}

History::Reach History::reach() {
  Range stored{INT64_MAX, INT64_MIN};
  Reach reach;
  for (const auto& [run, span, active] : windows()) {
    stored = {std::min(stored.since, span.from), std::max(stored.until, span.to)};
    reach = {stored.until - stored.since, std::max(reach.longest_window, span.to - span.from)};
  }
  return reach;
}

History::Coverage History::coverage() {
  Coverage coverage;
  for (const auto& opened : stores_) {
    std::set<RunId> inside;
    std::set<RunId> outside;
    for (const WindowSpan& hour : opened->hours) {
      if (!opened->runs.contains(hour.run)) continue;
      if (!overlaps(hour, range_)) {
        outside.insert(hour.run);
      } else if (hour.from >= range_.since && hour.to < range_.until && times_.passes_all(hour)) {
        inside.insert(hour.run);
      } else {
        for (const WindowSpan& window : opened->scan->windows(hour))
          (belongs_to(window, range_) && times_.passes(window) ? inside : outside).insert(hour.run);
      }
    }
    for (const RunId run : inside) {
      coverage.whole_runs = coverage.whole_runs && !outside.contains(run);
      coverage.only_commands = coverage.only_commands && !command_of(opened->runs.at(run).stored.run).empty();
    }
  }
  return coverage;
}

bool History::stalls_first() {
  bool any = false;
  for_each_hour([&](OpenStore& opened, const WindowSpan& hour) {
    any = any || surveys_machine(selection_.filter, opened.runs.at(hour.run).stored.run);
  });
  return any;
}

std::int64_t History::windows_near() {
  std::int64_t windows = 0;
  for_each_hour([&](OpenStore& /*opened*/, const WindowSpan& hour) { windows += hour.last - hour.id + 1; });
  return windows;
}

/// Each store has IDs of its own, so those that the range touches share the bounds.
void History::read_within_bounds(HitReader& reader) {
  std::vector<OpenStore*> touched;
  for_each_hour([&](OpenStore& opened, const WindowSpan& /*hour*/) {
    if (touched.empty() || touched.back() != &opened) touched.push_back(&opened);
  });
  Bounds each = *bounds_;
  each.bytes /= std::max<std::size_t>(touched.size(), 1);
  for (OpenStore* opened : touched) sums_.push_back(reader.read(*opened, each));
}

Overview History::scan(const Needs& needs, Visitor& visitor) {
  return may_preview(needs) ? scan_preview(needs, visitor) : scan_picked(needs, visitor);
}

Overview History::scan_picked(const Needs& needs, Visitor& visitor) {
  HitReader reader(matcher_, range_, times_, needs, visitor);
  if (bounds_) {
    read_within_bounds(reader);
  } else {
    for (const auto& opened : stores_) reader.read(*opened);
  }
  Overview overview = reader.finish();
  overview.stalls_first = stalls_first();
  overview.warnings.insert(overview.warnings.begin(), warnings_.begin(), warnings_.end());
  if (overview.runs.empty()) {
    if (!stores_.empty()) overview.warnings.push_back(why_empty());
    // A run that has no window yet still says how it samples.
    for (const auto& opened : stores_) {
      if (selection_.run.empty()) break;
      const SelectedRun& run = opened->runs.begin()->second;
      if (overview.runs.empty() || overview.runs.back().store != run.store) overview.runs.push_back(run);
    }
  } else if (overview.windows > 0) {
    check_events(overview, reader.events_met());
  }
  matcher_.warn_of_unmatched(overview);
  if (overview.windows == 0) overview.from = overview.to = date_of_nothing(overview);
  for (const auto& opened : stores_) {
    for (std::string& warning : opened->scan->warnings()) overview.warnings.push_back(std::move(warning));
    for (std::string& problem : opened->catalog.line_problems())
      overview.warnings.push_back(std::move(problem));
  }
  return overview;
}

WallTime History::date_of_nothing(const Overview& overview) const {
  if (!selection_.since.empty()) return range_.since;
  if (!selection_.until.empty()) return range_.until;
  return overview.runs.empty() ? now_ : overview.runs.front().stored.run.started;
}

std::string History::why_empty() const {
  Range stored{INT64_MAX, INT64_MIN};
  for (const auto& opened : stores_) {
    for (const WindowSpan& hour : opened->hours) {
      if (!opened->runs.contains(hour.run)) continue;
      stored = {std::min(stored.since, hour.from), std::max(stored.until, hour.to)};
    }
  }
  if (stored.since > stored.until) return "no samples are stored yet";
  return fmt::format("no samples are stored for this range; the history runs from {} to {}",
                     text::format_local(stored.since, "%F %T"), text::format_local(stored.until, "%F %T %Z"));
}

void History::check_events(const Overview& overview, const std::vector<std::string>& met) const {
  for (const std::string& typed : selection_.filter.events) {
    if (typed == events::kWallPreset) {
      check_wall(overview, met);
    } else if (std::ranges::none_of(met,
                                    [&](const std::string& name) { return matches_event({typed}, name); })) {
      fail_for_lack_of(typed, overview, met);
    }
  }
}

std::vector<Marker> History::markers_in(const Range& part, std::size_t most,
                                        std::vector<std::string>& warnings) {
  std::vector<Marker> markers;
  for (const auto& opened : stores_) {
    WindowSpan within{INT64_MAX, 0, part.since, part.until};
    for (const WindowSpan& hour : opened->hours) {
      const bool wanted = opened->runs.contains(hour.run) || (hour.run == kNoRun && selection_.run.empty());
      // A marker is stored with the window that it closes, which may end just before the range.
      if (!wanted || hour.to + kSecond < part.since || hour.from - kSecond > part.until) continue;
      within.id = std::min(within.id, hour.id);
      within.last = hour.last;
    }
    try {
      for (Marker& marker : opened->scan->markers(within, most)) markers.push_back(std::move(marker));
    } catch (const store::Damaged&) {
      warnings.push_back("the markers in " + opened->dir + " are damaged");
    }
  }
  std::ranges::stable_sort(markers, {}, &Marker::time);
  markers.erase(markers.begin(), markers.end() - static_cast<std::ptrdiff_t>(std::min(most, markers.size())));
  return markers;
}

void History::forget_functions() {
  matcher_.forget_hits();
  for (const auto& store : stores_) store->catalog.forget_functions();
}

void History::add_markers(Overview& overview, std::size_t most) {
  overview.markers = markers_in(range_, std::max(most, most + 1), overview.warnings);
  overview.more_markers = overview.markers.size() > most;
  if (overview.more_markers) overview.markers.erase(overview.markers.begin());
}

}  // namespace pmc::query
