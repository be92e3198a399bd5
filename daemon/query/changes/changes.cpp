// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/changes/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/cli/command.h"
#include "base/text/calendar.h"
#include "base/text/escape.h"
#include "query/changes/coincidences.h"
#include "query/waits.h"

namespace pmc::query {
namespace {

/// The first reading tells how large the windows are.
constexpr std::size_t kFirstProbes = 48;
/// Each round reads so many more windows around each of the largest changes that has unread ones.
constexpr std::size_t kProbesEachRound = 5;
constexpr std::size_t kMostNarrowed = 8;
constexpr int kMostRounds = 10;
/// A side of the diff command has at most so many windows, so that it answers soon.
constexpr std::size_t kMostWindowsToCompare = 180;

/// About `count` windows, half of them spread over the time, and half over the windows, of which recent
/// history has more. Their distances vary, so that they keep step with no job.
std::set<std::size_t> probes_of(const WindowList& windows, std::size_t count) {
  std::vector<double> ends;
  for (std::size_t window = 0; window < windows.size(); ++window)
    ends.push_back((ends.empty() ? 0 : ends.back()) +
                   static_cast<double>(windows.span(window).to - windows.span(window).from));
  const double all = ends.empty() ? 0 : ends.back();
  for (std::size_t window = 0; window < ends.size(); ++window)
    ends[window] =
        (ends[window] / all + static_cast<double>(window + 1) / static_cast<double>(ends.size())) / 2;
  std::mt19937 random(count);  // The same question gets the same answer.
  std::uniform_real_distribution<double> jitter;
  std::set<std::size_t> probes;
  for (std::size_t probe = 0; probe < std::min(count, windows.size()); ++probe) {
    const double place = (static_cast<double>(probe) + jitter(random)) / static_cast<double>(count);
    probes.insert(count >= windows.size() ? probe : std::ranges::lower_bound(ends, place) - ends.begin());
  }
  for (const WindowList::Host& host : windows.hosts()) {
    for (std::size_t last = std::min(kFewestPoints, host.end - host.begin); last > 0; --last)
      probes.insert(host.end - last);
  }
  return probes;
}

/// Some of the unread windows that lie between the two read ones on each side of a change.
void add_probes_around(std::size_t moment, const WindowList& windows, const RowSeries& series,
                       std::set<std::size_t>& probes) {
  const auto [begin, end] = windows.host_of(moment);
  std::vector<std::size_t> unread;
  for (std::size_t window = moment, met = 0; window > begin && met < 2;)
    series.has_read(--window) ? void(++met) : unread.push_back(window);
  std::ranges::reverse(unread);
  for (std::size_t window = moment, met = 0; window < end && met < 2; ++window)
    series.has_read(window) ? void(++met) : unread.push_back(window);
  for (std::size_t probe = 0; probe < kProbesEachRound && !unread.empty(); ++probe)
    probes.insert(unread[unread.size() * (2 * probe + 1) / (2 * kProbesEachRound)]);
}

bool is_at_roll_up(const RowSeries::RowStep& step, const WindowList& windows) {
  const auto [begin, end] = windows.host_of(step.at);
  return windows.span(std::max(step.at, begin + 2) - 2).level !=
         windows.span(std::min(step.at + 1, end - 1)).level;
}

RowSeries::Found narrow_down(RowSeries& series, const WindowList& windows, std::uint64_t most_hits) {
  for (int round = 0;; ++round) {
    RowSeries::Found found = series.search();
    // A rolled-up hour holds each job of that hour, and a few of the windows after it may hold none. A rare
    // function is folded away in one, and not in the others.
    std::erase_if(found.steps, [&](const RowSeries::RowStep& step) {
      return is_at_roll_up(step, windows) && (series.windows_read() < windows.size() || step.before == 0);
    });
    std::set<std::size_t> moments;
    std::set<std::size_t> probes;
    for (const RowSeries::RowStep& step : found.steps) {
      const std::size_t before = probes.size();
      if (moments.size() < kMostNarrowed && !moments.contains(step.at))
        add_probes_around(step.at, windows, series, probes);
      if (probes.size() > before) moments.insert(step.at);
    }
    if (probes.empty() || round == kMostRounds || series.hits() > most_hits + most_hits / 2) return found;
    series.read(std::move(probes));
  }
}

std::string diff_command_for(const RowSeries::RowStep& step, const Keys& keys, const Selection& selection,
                             const WindowList& windows) {
  std::vector<std::string> words{"pmcctl", "diff"};
  for (const std::string& dir : selection.dirs) {
    if (selection.dirs != std::vector<std::string>{cli::kDefaultDir})
      words.insert(words.end(), {"--dir", dir});
  }
  const auto add_time = [&](const char* flag, WallTime time) {
    words.insert(words.end(), {flag, text::iso_time(time)});
  };
  add_time("--base-since",
           windows.span(step.at - std::min(step.at - step.first, kMostWindowsToCompare)).from);
  add_time("--since", windows.span(step.at).from);
  add_time("--until", windows.span(std::min(step.last, step.at + kMostWindowsToCompare - 1)).to);
  Filter filter = selection.filter;
  filter.patterns.erase("time");
  for (std::size_t key = 0; key < keys.size(); ++key) {
    if ((keys[key]->fields & (kOwnerField | kRunField | kWaitField)) != 0)
      filter.patterns[std::string(keys[key]->name)] = {label_text(step.labels[key])};
  }
  std::ranges::move(flags_of(filter), std::back_inserter(words));
  words.insert(words.end(), {"--event", step.event, "--per", "second"});
  if (filter.idle) words.emplace_back("--idle");
  if (holds_waits(step.event)) words.emplace_back("--all-waits");
  for (const std::string& dir : selection.debug_dirs) words.insert(words.end(), {"--debug-dir", dir});
  for (std::string& word : words) word = text::shell_word(word);
  return fmt::to_string(fmt::join(words, " "));
}

/// Takes what holds for the whole range from the list, since a scan may have read only a part.
void complete_overview(Changes& result, const WindowList& windows) {
  Overview& overview = result.overview;
  if (result.windows_read == windows.size() && windows.size() <= kFirstProbes) return;
  overview.gaps.clear();
  overview.runs.clear();
  overview.windows = 0;
  overview.sampled_seconds = 0;
  for (const auto& [begin, end] : windows.hosts()) {
    double seconds = 0;
    for (std::size_t window = begin; window < end; ++window) {
      const WindowSpan& span = windows.span(window);
      overview.from = std::min(overview.from, span.from);
      overview.to = std::max(overview.to, span.to);
      overview.windows += span.last - span.id + 1;
      overview.coarsest = std::max(overview.coarsest, span.level);
      seconds += static_cast<double>(span.to - span.from) / kSecond;
      if (window == 0 || &windows.run(window) != &windows.run(window - 1))
        overview.runs.push_back(windows.run(window));
    }
    overview.sampled_seconds = std::max(overview.sampled_seconds, seconds);
  }
}

void describe_changes(Changes& result, const std::vector<RowSeries::RowStep>& steps, History& history,
                      const Selection& selection, const WindowList& windows) {
  constexpr std::size_t kMostMomentsWithPids = 20;
  std::set<std::size_t> largest;
  std::set<std::size_t> moments;
  for (const RowSeries::RowStep& step : steps) {
    if (largest.size() < (result.windows_read == windows.size() ? kMostMomentsWithPids : 1))
      largest.insert(step.at);
    moments.insert(step.at);
  }
  Surroundings surroundings(history, windows);
  surroundings.read(largest, true);
  surroundings.read(moments, false);
  const std::size_t module = std::ranges::find(result.keys, "module", &Key::name) - result.keys.begin();
  for (const RowSeries::RowStep& step : steps) {
    result.changes.push_back(
        {step.event, step.unit, step.labels, windows.span(step.at).from, windows.span(step.first).from,
         windows.span(step.last).to, step.before, step.after,
         surroundings.of(step, module < step.labels.size() ? label_text(step.labels[module]) : "",
                         result.overview.warnings),
         diff_command_for(step, result.keys, selection, windows)});
  }
}

}  // namespace

Keys keys_to_follow(const std::vector<std::string>& names) {
  const Keys keys = keys_named(names);
  for (const Key* key : keys) {
    if (grain_for(key->fields) > Grain::function || key->name == "time" || key->name == "run") {
      throw UsageError(fmt::format("changes cannot follow rows by {}", key->name),
                       "go by function, module, container or process, and narrow those with a filter");
    }
  }
  return keys;
}

Changes find_changes(History& history, const Selection& selection, const Breakdown& breakdown,
                     std::uint64_t most_hits) {
  const WindowList windows(history);
  std::vector<std::string> by = breakdown.by;
  if (windows.hosts().size() > 1) by.insert(by.begin(), "host");
  Changes result{.keys = keys_to_follow(by), .stored_windows = windows.size()};
  const std::set<std::size_t> first = probes_of(windows, kFirstProbes);
  RowSeries series(history, windows, result.keys);
  result.overview = series.read(first);
  if (series.windows_read() < windows.size()) {
    const std::uint64_t affordable = most_hits * first.size() / std::max<std::uint64_t>(series.hits(), 1);
    if (affordable > first.size())
      result.overview = series.read(
          probes_of(windows, affordable >= windows.size() ? affordable : affordable - first.size()));
  }
  RowSeries::Found found = narrow_down(series, windows, most_hits);
  result.windows_read = series.windows_read();
  result.recurring = std::move(found.recurring);
  complete_overview(result, windows);

  std::map<std::string, std::size_t> listed;
  result.left_out = std::erase_if(found.steps, [&](const RowSeries::RowStep& step) {
    return breakdown.limit != 0 && listed[step.event]++ >= breakdown.limit;
  });
  describe_changes(result, found.steps, history, selection, windows);
  if (windows.size() > 0 && found.most_points < 4 * kFewestPoints) {
    result.overview.warnings.push_back(
        fmt::format("with only {} windows, changes cannot be told from noise unless they are very large; "
                    "take a longer range, or sample with a shorter --window",
                    found.most_points));
  }
  if (result.windows_read < windows.size()) {
    result.overview.notes.push_back(
        fmt::format("{} of the {} stored windows were read, so a short episode may be missed. A shorter "
                    "range has more of its windows read.",
                    result.windows_read, windows.size()));
  }
  return result;
}

}  // namespace pmc::query
