// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/run_delays.h"

#include <algorithm>
#include <map>
#include <utility>

#include "collect/waits/schedstat.h"

namespace pmc::waits {

std::optional<Nanos> read_run_delay(std::uint32_t pid, std::uint32_t tid) {
  const std::optional<Schedstat> figures = read_schedstat(pid, tid);
  return figures ? std::optional(figures->run_delay) : std::nullopt;
}

void RunDelays::share_among(std::span<EndedWait* const> waits) {
  const Sample& first = waits.front()->sample;
  const std::optional<Nanos> delay = read_(first.pid, first.tid);
  if (!delay) return;
  // Of a thread that is older than the hook, the first reading tells nothing.
  const auto [entry, is_new] = threads_.try_emplace(first.tid, Thread{*delay});
  if (is_new) return;
  Thread& thread = entry->second;
  thread.owed += static_cast<double>(*delay - std::exchange(thread.read, *delay));

  const auto length = [](const EndedWait* ended) {
    return static_cast<double>(ended->wait.until - ended->wait.since);
  };
  const auto stands_for = [&](const EndedWait* ended) {
    return static_cast<double>(ended->sample.weight) / length(ended);
  };
  std::vector<EndedWait*> blocked;
  double wakeups = 0;
  for (EndedWait* ended : waits) {
    if (ended->wait.ready == ended->wait.since) {
      thread.owed -= static_cast<double>(ended->sample.weight);
    } else {
      blocked.push_back(ended);
      wakeups += stands_for(ended);
    }
  }
  // Each wake-up gets as much, and what a short wait cannot hold goes to the longer ones.
  std::ranges::sort(blocked, {}, length);
  for (EndedWait* ended : blocked) {
    const double ready = std::clamp(thread.owed / wakeups, 0.0, length(ended) - 1);
    ended->wait.ready = ended->wait.until - static_cast<__u64>(ready);
    thread.owed -= ready * stands_for(ended);
    wakeups = std::max(wakeups - stands_for(ended), 1.0);
  }
}

void RunDelays::share_out(std::span<EndedWait> waits) {
  std::map<std::uint32_t, std::vector<EndedWait*>> by_thread;
  for (EndedWait& ended : waits) by_thread[ended.sample.tid].push_back(&ended);
  for (const auto& [tid, own] : by_thread) share_among(own);
}

}  // namespace pmc::waits
