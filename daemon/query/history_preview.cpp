// SPDX-License-Identifier: GPL-2.0-or-later
// A preview reads a few windows that are spread over a range. Each window is as likely to be read as another,
// and nothing is scaled up: rates and shares estimate the range's, and samples are those that were read.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "query/history.h"
#include "query/open_store.h"

namespace pmc::query {
namespace {

/// The shortest windows are not worth a turn, as long as they make up no more of the time than this.
constexpr double kNegligibleTime = 0.02;
constexpr std::size_t kSizeProbes = 32;

Nanos length_of(const ScannedWindow& window) {
  return window.span.to - window.span.from;
}

void drop_shortest(std::vector<ScannedWindow>& windows) {
  std::vector<Nanos> lengths(windows.size());
  std::ranges::transform(windows, lengths.begin(), length_of);
  std::ranges::sort(lengths);
  double spare = 0;
  for (const Nanos length : lengths) spare += kNegligibleTime * static_cast<double>(length);
  const auto kept =
      std::ranges::find_if(lengths, [&](Nanos length) { return (spare -= static_cast<double>(length)) < 0; });
  // Windows of one kind differ a little, and stay or go together.
  if (kept != lengths.end())
    std::erase_if(windows, [&](const ScannedWindow& window) { return length_of(window) < *kept / 2; });
}

/// One of each of `count` equal parts. Its place there varies, so that they keep step with no job.
std::vector<ScannedWindow> spread(const std::vector<ScannedWindow>& windows, std::size_t count) {
  if (count >= windows.size()) return windows;
  std::vector<ScannedWindow> chosen;
  for (std::size_t part = 0; part < count; ++part) {
    const std::size_t first = part * windows.size() / count;
    const std::size_t size = (part + 1) * windows.size() / count - first;
    const double place = std::fmod(0.5 + static_cast<double>(part) * std::numbers::phi, 1);
    chosen.push_back(windows[first + static_cast<std::size_t>(place * static_cast<double>(size))]);
  }
  return chosen;
}

}  // namespace

std::size_t History::affordable(const std::vector<ScannedWindow>& among) {
  const std::vector<ScannedWindow> probes = spread(among, kSizeProbes);
  std::uint64_t bytes = 1;
  for (const ScannedWindow& probe : probes) {
    // Of a folder's files, the last is the one that is not damaged.
    const auto opened = std::find_if(stores_.rbegin(), stores_.rend(), [&](const auto& each) {
      const auto run = each->runs.find(probe.run->stored.id);
      return run != each->runs.end() && &run->second == probe.run;
    });
    bytes += read_or([&] { return (*opened)->scan->stored_size(probe.span.id); }, std::uint64_t{0});
  }
  const std::uint64_t budget = std::min(selection_.preview_bytes, UINT64_MAX / kSizeProbes);
  return std::max<std::uint64_t>(1, budget * probes.size() / bytes);
}

bool History::is_previewed() {
  if (selection_.preview_bytes == 0 || bounds_) return false;
  // The total of a run needs all of it.
  if (const Coverage covered = coverage(); covered.whole_runs && covered.only_commands) return false;
  const std::vector<ScannedWindow> all = windows();
  return affordable(all) < all.size();
}

bool History::may_preview(const Needs& needs) {
  const bool reads_details =
      std::max(needs.grain, grain_for(matcher_.fields())) > Grain::module || needs.callers;
  return reads_details && !needs.picks && is_previewed();
}

Overview History::scan_preview(const Needs& needs, Visitor& visitor) {
  const std::vector<ScannedWindow> all = windows();
  std::vector<ScannedWindow> useful = all;
  const auto is_rolled_up = [](const ScannedWindow& each) { return each.span.level != RollupLevel::window; };
  const unsigned fields = matcher_.fields() | (needs.grain == Grain::instruction ? needs.fields : 0);
  if ((fields & (kPidField | kThreadField | kCpuField)) != 0 && !std::ranges::all_of(all, is_rolled_up))
    std::erase_if(useful, is_rolled_up);

  drop_shortest(useful);

  // The rates of machines add up, so all are read at the same moments.
  std::set<std::pair<std::size_t, std::uint32_t>> timelines;
  for (const ScannedWindow& window : useful)
    timelines.emplace(window.run->store, window.run->stored.timeline);
  std::vector<ScannedWindow> chosen = spread(useful, affordable(useful));
  if (timelines.size() > 1) {
    const std::vector<ScannedWindow> moments =
        spread(chosen, std::max<std::size_t>(1, chosen.size() / timelines.size()));
    chosen.clear();
    for (const ScannedWindow& window : useful) {
      const auto is_during = [&](const ScannedWindow& moment) {
        return window.span.from <= moment.span.middle() && moment.span.middle() <= window.span.to;
      };
      if (std::ranges::any_of(moments, is_during)) chosen.push_back(window);
    }
  }
  std::set<std::pair<const SelectedRun*, WindowId>> picked;
  for (const ScannedWindow& window : chosen) picked.emplace(window.run, window.span.id);
  if (picked.size() == all.size()) return scan_picked(needs, visitor);

  Needs some = needs;
  some.picks = [&](const ScannedWindow& window) { return picked.contains({window.run, window.span.id}); };
  Overview overview = scan_picked(some, visitor);
  overview.gaps.clear();
  for (const ScannedWindow& window : all) {
    overview.from = std::min(overview.from, window.span.from);
    overview.to = std::max(overview.to, window.span.to);
  }
  overview.preview = {picked.size(), all.size()};
  overview.notes.push_back(
      fmt::format("This is a preview from {} of the {} stored windows.", picked.size(), all.size()));
  return overview;
}

}  // namespace pmc::query
