// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/quota_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"

namespace pmc::waits {
namespace {

constexpr Nanos kMicrosecond = 1000;
/// The kernel adds a stop to its sum when the period ends.
constexpr Nanos kUsualQuotaPeriod = 100 * kMillisecond;
/// A cgroup is polled for so long after one of its threads was looked up.
constexpr Nanos kWatchFor = 3 * kSecond;
constexpr std::size_t kMostReadings = 128;
constexpr std::size_t kMostWatchedCgroups = 1024;
constexpr std::size_t kMostWatchedThreads = 65536;
constexpr std::size_t kMostKnownCgroups = 8192;
/// Quotas are looked for from the top, so that a user's own nesting hides none that it is under.
constexpr int kMostQuotaDepth = 8;
constexpr std::size_t kLongestQuotaFolder = 512;

std::uint64_t figure_in(const std::string& figures, std::string_view name) {
  const std::size_t at = figures.find(fmt::format("\n{} ", name));
  return at != std::string::npos ? text::number_in(std::string_view(figures).substr(at + name.size() + 2))
                                 : 0;
}

}  // namespace

// While a queue is stopped all of its threads wait, and while it runs all but one do. So with n threads in a
// queue, ready = n * stopped + (n - 1) * granted. Time lost to other cgroups would make n seem larger.
Nanos throttled_time(const QuotaUse& use, Nanos ready, std::size_t threads, std::size_t cpus) {
  if (use.stopped <= 0) return 0;
  const double most = std::max(1.0, static_cast<double>(threads) / static_cast<double>(cpus));
  const double queued =
      static_cast<double>(ready + use.granted) / static_cast<double>(use.stopped + use.granted);
  return std::min(ready,
                  static_cast<Nanos>(std::clamp(queued, 1.0, most) * static_cast<double>(use.stopped)));
}

QuotaWatch::Totals QuotaWatch::read_totals(const std::string& folder) {
  const std::string figures = "\n" + os::read_file(folder + "/cpu.stat").value_or("");
  return {static_cast<Nanos>(figure_in(figures, "throttled_time") +
                             figure_in(figures, "throttled_usec") * kMicrosecond),
          static_cast<std::int64_t>(figure_in(figures, "nr_throttled"))};
}

Nanos QuotaWatch::quota_of(const std::string& folder) const {
  const std::string line = os::read_line(folder + (is_v1_ ? "/cpu.cfs_quota_us" : "/cpu.max"));
  return static_cast<Nanos>(text::number_in(line)) * kMicrosecond;
}

QuotaWatch::QuotaWatch() {
  if (mount_.folder.empty()) return;
  std::deque<std::pair<std::string, int>> left{{mount_.folder, 0}};
  for (std::size_t seen = 1; !left.empty(); left.pop_front()) {
    const auto [folder, depth] = left.front();
    if (quota_of(folder) > 0) unwatched_[folder] = read_totals(folder);
    std::error_code error;
    for (std::filesystem::directory_iterator at(folder, error), end;
         !error && at != end && depth < kMostQuotaDepth && seen < kMostKnownCgroups; at.increment(error)) {
      if (!at->is_directory(error) || at->path().native().size() > kLongestQuotaFolder) continue;
      left.emplace_back(at->path(), depth + 1);
      seen += 1;
    }
  }
}

std::vector<std::string> QuotaWatch::limited_folders(std::string path) const {
  path.erase(0, mount_.root.size());
  std::vector<std::string> limited;
  std::string folder = mount_.folder;
  std::string_view rest = path;
  text::take_until(rest, '/');
  for (int depth = 0; depth <= kMostQuotaDepth && folder.size() <= kLongestQuotaFolder; ++depth) {
    if (quota_of(folder) > 0) limited.push_back(folder);
    if (rest.empty()) break;
    folder.append("/").append(text::take_until(rest, '/'));
  }
  return limited;
}

void QuotaWatch::look_up(std::uint32_t pid, std::uint32_t tid) {
  const std::string entry = os::proc_path(pid, fmt::format("task/{}/cgroup", tid));
  const std::string path = os::cgroup_in(os::read_file(entry).value_or(""), is_v1_ ? "cpu" : os::kCgroupV2);
  if (mount_.folder.empty() || path.empty() || !path.starts_with(mount_.root)) return;
  const std::vector<std::string> folders = limited_folders(path);
  Thread thread{os::monotonic_now()};
  const std::lock_guard lock(mutex_);
  for (const std::string& folder : folders) {
    if (groups_.size() >= kMostWatchedCgroups && !groups_.contains(folder)) continue;
    std::shared_ptr<Group>& group = groups_[folder];
    if (!group) {
      group = std::make_shared<Group>();
      if (const auto before = unwatched_.extract(folder)) group->spent = before.mapped();
      group->stopped_before = group->spent.stopped;
    }
    group->seen = thread.seen;
    thread.groups.push_back(group);
  }
  threads_.erase(tid);
  if (!thread.groups.empty() && threads_.size() < kMostWatchedThreads) threads_[tid] = std::move(thread);
}

void QuotaWatch::poll() {
  constexpr Nanos kRestForEachPart = 20;
  const Nanos now = os::monotonic_now();
  if (now < next_poll_) return;
  const Nanos used = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
  std::unique_lock lock(mutex_);
  for (const auto& [folder, group] : std::map(groups_)) {
    if (now - group->seen > kWatchFor) continue;
    lock.unlock();
    const Reading reading{os::monotonic_now(), read_totals(folder), quota_of(folder)};
    lock.lock();
    if (reading.quota == 0) continue;                                           // It is gone.
    if (reading.totals.stopped < group->spent.stopped) *group = {group->seen};  // Another has its name.
    if (group->readings.size() == kMostReadings) group->readings.pop_front();
    group->readings.push_back(reading);
  }
  next_poll_ = now + kRestForEachPart * (os::read_clock(CLOCK_THREAD_CPUTIME_ID) - used);
}

/// What has come up to `time`. What is beyond `most` may be of waits that the next window counts, and is left
/// for that alone.
QuotaUse QuotaWatch::Group::take(Nanos time, Nanos most) {
  if (readings.empty()) return {};
  while (readings.size() > 1 && readings[1].time <= time) readings.pop_front();
  const auto& [read_at, totals, quota] = readings.front();
  const QuotaUse use{totals.stopped - spent.stopped, (totals.periods - spent.periods) * quota};
  const Nanos fresh = totals.stopped - std::exchange(stopped_before, totals.stopped);
  spent = {totals.stopped - std::clamp<Nanos>(use.stopped - most, 0, std::max<Nanos>(fresh, 0)),
           totals.periods};
  return use;
}

std::map<std::uint32_t, double> QuotaWatch::shares(const std::map<std::uint32_t, Ready>& ready, Nanos end) {
  const std::lock_guard lock(mutex_);
  std::map<const Group*, std::vector<std::uint32_t>> members;
  for (const auto& [tid, thread] : threads_) {
    for (const std::shared_ptr<Group>& group : thread.groups) {
      if (ready.contains(tid)) members[group.get()].push_back(tid);
    }
  }
  std::map<std::uint32_t, double> found;
  for (const auto& [folder, group] : groups_) {
    const std::vector<std::uint32_t>& own = members[group.get()];
    Ready all;
    for (const std::uint32_t tid : own) {
      all.time += ready.at(tid).time;
      all.cpus.insert(ready.at(tid).cpus.begin(), ready.at(tid).cpus.end());
    }
    const QuotaUse use = group->take(end + kUsualQuotaPeriod + kPollQuotasEvery, all.time);
    if (all.time == 0) continue;
    const auto throttled = static_cast<double>(throttled_time(use, all.time, own.size(), all.cpus.size()));
    for (const std::uint32_t tid : own) found[tid] += throttled / static_cast<double>(all.time);
  }
  std::erase_if(threads_, [&](const auto& entry) { return entry.second.seen < end - kWatchFor; });
  std::erase_if(groups_, [&](const auto& entry) {
    const bool is_over = entry.second->seen < end - 2 * kWatchFor;
    if (is_over && unwatched_.size() >= kMostKnownCgroups) unwatched_.erase(unwatched_.begin());
    if (is_over) unwatched_[entry.first] = entry.second->spent;
    return is_over;
  });
  return found;
}

}  // namespace pmc::waits
