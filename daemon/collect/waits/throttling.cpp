// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/throttling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <mutex>
#include <set>

#include "base/model/wait.h"
#include "base/os/cgroups.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/text/fields.h"

namespace pmc::waits {

/// As a cgroup's cpu.stat has them.
struct QuotaTotals {
  Nanos stopped = 0;
  std::int64_t periods = 0;
};

namespace {

constexpr Nanos kMicrosecond = 1000;
/// A cgroup may go with its last process, so its figures are read while that lives.
constexpr Nanos kPollEvery = 100 * kMillisecond;
constexpr Nanos kLookUpEvery = kSecond;
/// The kernel adds a stop to its sum when the period ends.
constexpr Nanos kUsualQuotaPeriod = 100 * kMillisecond;
constexpr std::size_t kMostReadings = 1024;
constexpr std::size_t kMostCgroups = 16384;
constexpr std::size_t kMostQuotaDepth = 32;

std::uint64_t figure_in(const std::string& figures, std::string_view name) {
  const std::size_t at = figures.find(fmt::format("\n{} ", name));
  return at != std::string::npos ? text::number_in(std::string_view(figures).substr(at + name.size() + 2))
                                 : 0;
}

QuotaTotals read_totals(const std::string& folder) {
  const std::string figures = "\n" + os::read_file(folder + "/cpu.stat").value_or("");
  return {static_cast<Nanos>(figure_in(figures, "throttled_time") +
                             figure_in(figures, "throttled_usec") * kMicrosecond),
          static_cast<std::int64_t>(figure_in(figures, "nr_throttled"))};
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

void move_to_throttled(Tally& tally, const std::map<std::uint32_t, double>& shares) {
  std::vector<Count>& counts = tally.window.counts;
  std::map<std::uint32_t, std::uint32_t> twins;  // From a count of waits for a CPU to that of throttled ones.
  double owed = 0.5;  // Samples are moved whole, and what rounding leaves goes to the next.
  // Moves a share of so many of a count's samples, and returns what it has moved.
  const auto move = [&](std::uint32_t index, std::uint64_t samples, std::uint64_t total) {
    Count part{counts[index].key};
    const auto share = shares.find(tally.window.tasks[part.key.task].tid);
    if (wait_of(part.key.flags) != Wait::cpu || share == shares.end()) return part;
    owed += std::min(share->second, 1.0) * static_cast<double>(samples);
    part.samples = std::min(static_cast<std::uint64_t>(owed), samples);
    if (part.samples == 0) return part;
    owed -= static_cast<double>(part.samples);
    part.total = part.samples == samples ? total : total / samples * part.samples;
    part.key.flags = with_wait(part.key.flags, Wait::throttled);
    const auto [twin, is_new] = twins.try_emplace(index, counts.size());
    if (is_new) counts.push_back({part.key});
    Count& from = counts[index];
    Count& to = counts[twin->second];
    part.squares = from.squares * (static_cast<double>(part.samples) / static_cast<double>(from.samples));
    from = {from.key, from.samples - part.samples, from.total - part.total, from.squares - part.squares};
    to = {to.key, to.samples + part.samples, to.total + part.total, to.squares + part.squares};
    return part;
  };
  const auto old_counts = static_cast<std::uint32_t>(tally.rows.empty() ? counts.size() : 0);
  for (std::uint32_t index = 0; index < old_counts; ++index)
    move(index, counts[index].samples, counts[index].total);
  for (SampleRow& row : std::exchange(tally.rows, {})) {
    const Count part = move(row.count, row.repeats, row.weight);
    if (part.samples > 0) {
      SampleRow& moved = tally.rows.emplace_back(row);
      moved.count = twins.at(row.count);
      row.repeats -= moved.repeats = static_cast<std::uint32_t>(part.samples);
      row.weight -= moved.weight = part.total;
    }
    if (row.repeats > 0) tally.rows.push_back(std::move(row));
  }

  // A count that has gone over whole would be left empty.
  std::vector<std::uint32_t> places;
  std::uint32_t kept = 0;
  for (std::uint32_t index = 0; index < counts.size(); ++index) {
    places.push_back(kept);
    if (counts[index].samples > 0 || !twins.contains(index)) counts[kept++] = counts[index];
  }
  counts.resize(kept);
  for (SampleRow& row : tally.rows) row.count = places[row.count];
}

/// Its reading is done on the pool, with the lock released.
class Throttling::Watch {
 public:
  /// Notes what cgroups have been through before sampling.
  void scan() {
    std::error_code error;
    std::size_t seen = 0;
    for (std::filesystem::recursive_directory_iterator at(mount_.folder, error), end;
         !error && at != end && seen < kMostCgroups; at.increment(error)) {
      if (!at->is_directory(error)) continue;
      seen += 1;
      if (quota_of(at->path()) > 0) scanned_[at->path()] = read_totals(at->path());
    }
    if (quota_of(mount_.folder) > 0) scanned_[mount_.folder] = read_totals(mount_.folder);
  }

  void look_up(std::uint32_t pid, std::uint32_t tid) {
    const std::string entry = os::proc_path(pid, fmt::format("task/{}/cgroup", tid));
    std::string path = os::cgroup_in(os::read_file(entry).value_or(""), is_v1_ ? "cpu" : os::kCgroupV2);
    if (path.empty() || !path.starts_with(mount_.root)) return;
    path = path.substr(mount_.root.size());
    if (path == "/") path.clear();
    std::vector<std::string> limited;
    for (std::size_t end = 0, depth = 0; depth < kMostQuotaDepth;
         end = std::min(path.find('/', end + 1), path.size()), ++depth) {
      const std::string folder = mount_.folder + path.substr(0, end);
      if (has_quota(folder)) limited.push_back(folder);
      if (end == path.size()) break;
    }
    const std::lock_guard lock(mutex_);
    if (limited.empty()) {
      threads_.erase(tid);
    } else {
      threads_[tid] = {os::monotonic_now(), std::move(limited)};
    }
  }

  void poll() {
    std::unique_lock lock(mutex_);
    std::set<std::string> folders;
    const Nanos now = os::monotonic_now();
    for (const auto& [tid, thread] : threads_) {
      if (now - thread.seen < 3 * kLookUpEvery) folders.insert(thread.limited.begin(), thread.limited.end());
    }
    lock.unlock();
    for (const std::string& folder : folders) {
      const Reading reading{os::monotonic_now(), read_totals(folder), quota_of(folder)};
      if (reading.quota == 0) continue;  // It is gone.
      lock.lock();
      const auto [entry, is_new] = groups_.try_emplace(folder);
      Group& group = entry->second;
      if (is_new) group.spent = scanned_.contains(folder) ? scanned_[folder] : QuotaTotals();
      scanned_[folder] = reading.totals;
      if (reading.totals.stopped < group.spent.stopped) group = {};  // Another has its name.
      if (group.readings.size() == kMostReadings) group.readings.pop_front();
      group.readings.push_back(reading);
      lock.unlock();
    }
  }

  /// The share of each of these threads' ready time that was throttled, if any was.
  struct Ready {
    Nanos time = 0;
    std::set<std::uint32_t> cpus;
  };
  std::map<std::uint32_t, double> shares(const std::map<std::uint32_t, Ready>& ready, const Window& window) {
    const std::lock_guard lock(mutex_);
    std::map<std::string, std::vector<std::uint32_t>> members;
    for (const auto& [tid, time] : ready) {
      if (const auto thread = threads_.find(tid); thread != threads_.end()) {
        for (const std::string& folder : thread->second.limited) members[folder].push_back(tid);
      }
    }
    std::map<std::uint32_t, double> found;
    const Nanos end = window.monotonic_from + window.duration;
    for (auto& [folder, group] : groups_) {
      Ready all;
      for (const std::uint32_t tid : members[folder]) {
        all.time += ready.at(tid).time;
        all.cpus.insert(ready.at(tid).cpus.begin(), ready.at(tid).cpus.end());
      }
      const QuotaUse use = group.take(end + kUsualQuotaPeriod + kPollEvery, all.time);
      if (all.time == 0) continue;
      const Nanos throttled = throttled_time(use, all.time, members[folder].size(), all.cpus.size());
      for (const std::uint32_t tid : members[folder])
        found[tid] += static_cast<double>(throttled) / static_cast<double>(all.time);
    }
    std::erase_if(threads_, [&](const auto& entry) { return entry.second.seen < end - 3 * kLookUpEvery; });
    std::erase_if(groups_,
                  [&](const auto& entry) { return entry.second.readings.back().time < end - kMinute; });
    if (scanned_.size() > kMostCgroups)
      std::erase_if(scanned_, [&](const auto& entry) { return !groups_.contains(entry.first); });
    return found;
  }

  std::atomic<bool> is_polling = false;

 private:
  struct Reading {
    Nanos time = 0;
    QuotaTotals totals;
    Nanos quota = 0;
  };
  struct Group {
    std::deque<Reading> readings;
    QuotaTotals spent;

    /// What has come up to `time`. What is beyond `most` may be of waits that the next window counts, and is
    /// left for that alone.
    QuotaUse take(Nanos time, Nanos most) {
      while (readings.size() > 1 && readings[1].time <= time) readings.pop_front();
      const auto& [read_at, totals, quota] = readings.front();
      const QuotaUse use{totals.stopped - spent.stopped, (totals.periods - spent.periods) * quota};
      const Nanos fresh = totals.stopped - std::exchange(stopped_before, totals.stopped);
      spent = {totals.stopped - std::clamp<Nanos>(use.stopped - most, 0, std::max<Nanos>(fresh, 0)),
               totals.periods};
      return use;
    }
    Nanos stopped_before = 0;
  };
  struct Thread {
    Nanos seen = 0;
    std::vector<std::string> limited;  ///< The folders of its cgroup and those above, if they have quotas.
  };

  /// For each period; 0 if there is none.
  [[nodiscard]] Nanos quota_of(const std::string& folder) const {
    return static_cast<Nanos>(
               text::number_in(os::read_line(folder + (is_v1_ ? "/cpu.cfs_quota_us" : "/cpu.max")))) *
           kMicrosecond;
  }
  [[nodiscard]] bool has_quota(const std::string& folder) const { return quota_of(folder) > 0; }

  const bool is_v1_ = !os::find_cgroup_mount("cpu").folder.empty();
  const os::CgroupMount mount_ = os::find_cgroup_mount(is_v1_ ? "cpu" : os::kCgroupV2);
  std::mutex mutex_;
  std::map<std::string, QuotaTotals> scanned_;  ///< The latest totals of cgroups, by folder.
  std::map<std::string, Group> groups_;
  std::map<std::uint32_t, Thread> threads_;
};

Throttling::Throttling() : watch_(std::make_shared<Watch>()) {
  watch_->scan();
}

void Throttling::notice(const std::vector<Record>& records) {
  for (const Record& record : records) {
    const auto* sample = std::get_if<Sample>(&record);
    if (sample != nullptr && wait_of(sample->flags) == Wait::cpu) notice(*sample);
  }
}

void Throttling::notice(const Sample& sample) {
  if (sample.time - noticed_since_ > kLookUpEvery) {
    noticed_.clear();
    noticed_since_ = sample.time;
  }
  if (noticed_.insert(sample.tid).second)
    pool_.post(0, [watch = watch_, pid = sample.pid, tid = sample.tid] { watch->look_up(pid, tid); });
  if (watch_->is_polling.exchange(true)) return;
  // The pool runs them in turn, so the first comes after the look-up, and the second holds the next off.
  const bool is_posted = pool_.post(0, [watch = watch_] { watch->poll(); }) &&
                         pool_.post(
                             0, [watch = watch_] { watch->poll(), watch->is_polling = false; }, kPollEvery);
  if (!is_posted) watch_->is_polling = false;
}

void Throttling::split(Tally& tally) {
  const Window& window = tally.window;
  std::map<std::uint32_t, Watch::Ready> ready;
  for (const Count& count : window.counts) {
    if (wait_of(count.key.flags) != Wait::cpu) continue;
    Watch::Ready& thread = ready[window.tasks[count.key.task].tid];
    thread.time += static_cast<Nanos>(count.total);
    thread.cpus.insert(count.key.cpu);
  }
  if (!ready.empty() && pool_.post(0, [watch = watch_] { watch->poll(); })) pool_.wait(kPollEvery);
  const std::map<std::uint32_t, double> shares = watch_->shares(ready, window);
  if (!shares.empty()) move_to_throttled(tally, shares);
}

}  // namespace pmc::waits
