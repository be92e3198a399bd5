// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/snapshot.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/os/cgroups.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"

namespace pmc::process {
namespace {

std::string read_proc(std::uint32_t pid, std::string_view entry) {
  return os::read_file(os::proc_path(pid, entry)).value_or("");
}

std::size_t bytes_of(const Mapping& mapping) {
  return sizeof mapping + mapping.path.size();
}

/// Reading the link touches no filesystem.
std::string program_of(std::uint32_t task) {
  std::array<char, PATH_MAX> path;  // NOLINT(*-member-init): readlink() fills it
  const ssize_t length = readlink(os::proc_path(task, "exe").c_str(), path.data(), path.size());
  return {path.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

}  // namespace

SnapshotReader::SnapshotReader(std::uint32_t pid, Wanted wanted, std::size_t most_bytes)
    : snapshot_{.pid = pid, .began = os::monotonic_now()},
      addresses_(std::move(wanted.addresses)),
      most_bytes_(most_bytes),
      live_thread_(pid) {
  std::ranges::sort(addresses_);
  const os::ProcessStat stat = os::read_stat(pid).value_or(os::ProcessStat());
  snapshot_.parent = stat.parent;
  if (stat.only_forked)
    snapshot_.forked = stat.started - (os::read_clock(CLOCK_BOOTTIME) - os::monotonic_now());
  std::vector<std::uint32_t>& tids = wanted.tids;
  if (tids.empty() || stat.zombie) {
    const std::vector<std::uint32_t> all = os::threads_of(pid);
    snapshot_.threads_left_out = all.size() > Wanted::kMostOfEach;
    std::copy_n(all.begin(), std::min(all.size(), Wanted::kMostOfEach), std::back_inserter(tids));
  }
  std::erase(tids, pid);
  tids.insert(tids.begin(), pid);
  read_threads(tids);
  // Once the first thread has ended, the process's memory shows only through the others.
  if (stat.zombie && !snapshot_.threads.empty()) {
    live_thread_ = snapshot_.threads.back().tid;
    snapshot_.gone_threads.push_back(pid);
    if (live_thread_ == pid) snapshot_.threads.clear();
  }
  if (snapshot_.threads.empty()) return;
  snapshot_.program = program_of(live_thread_);
  snapshot_.cgroup = os::read_cgroup_of(pid);
  maps_.emplace(live_thread_);
}

void SnapshotReader::read_threads(const std::vector<std::uint32_t>& tids) {
  for (const std::uint32_t tid : tids) {
    std::string name = read_proc(snapshot_.pid, fmt::format("task/{}/comm", tid));
    if (name.empty()) {
      snapshot_.gone_threads.push_back(tid);
    } else {
      name.pop_back();
      snapshot_.threads.push_back({tid, std::move(name)});
    }
  }
}

bool SnapshotReader::step() {
  for (const std::size_t before = maps_ ? maps_->bytes_read() : 0; maps_;) {
    if (maps_->bytes_read() - before >= kBytesEachStep) return true;
    std::optional<std::vector<Mapping>> mappings = maps_->read();
    if (!mappings) break;
    for (Mapping& mapping : *mappings) keep(std::move(mapping));
  }
  maps_.reset();
  return false;
}

void SnapshotReader::keep(Mapping mapping) {
  mapping.time = snapshot_.began;
  mapping.pid = snapshot_.pid;
  mapping.tid = live_thread_;
  const auto address = std::ranges::lower_bound(addresses_, mapping.start);
  const bool wanted = address != addresses_.end() && *address - mapping.start < mapping.length;
  if (lowest_bytes_ < (wanted ? most_bytes_ : most_bytes_ / 2)) {
    lowest_bytes_ += bytes_of(mapping);
    snapshot_.mappings.push_back(std::move(mapping));
    return;
  }
  highest_bytes_ += bytes_of(mapping);
  highest_.push_back(std::move(mapping));
  for (; highest_bytes_ > most_bytes_ / 2; highest_.pop_front()) {
    highest_bytes_ -= bytes_of(highest_.front());
    snapshot_.whole = false;
  }
}

Snapshot SnapshotReader::finish() {
  std::ranges::move(highest_, std::back_inserter(snapshot_.mappings));
  std::ranges::sort(snapshot_.mappings, {}, &Mapping::start);
  snapshot_.whole = snapshot_.whole && !maps_;
  snapshot_.ended = os::monotonic_now();
  return std::move(snapshot_);
}

Snapshot take_snapshot(std::uint32_t pid) {
  constexpr int kMostSteps = 16;
  SnapshotReader reader(pid, {.tids = {pid}});
  for (int steps = 1; reader.step() && steps < kMostSteps;) ++steps;
  return reader.finish();
}

}  // namespace pmc::process
