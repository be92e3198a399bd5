// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/counters.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/perf_event.h"
#include "base/os/process_tree.h"

namespace pmc::counting {
namespace {

constexpr int kAnyCpu = -1;
constexpr Nanos kLeastHidden = 10 * kMillisecond;

perf_event_attr counting_attributes(const Event& event, const Encoding& encoding) {
  perf_event_attr attributes = os::perf_attributes(event, encoding);
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  return attributes;
}

Error cannot_count(const Event& event, const std::string& explanation) {
  return Error("cannot count " + event.name + ": " + explanation);
}

/// Where a thread's event must be opened. The kernel keeps each type of core's event to its own
/// CPUs, unless it takes them all for one type.
std::vector<int> cpus_for_thread(const Event& event, const Encoding& encoding) {
  const auto same_type = [&](const Encoding& other) { return other.perf_type == encoding.perf_type; };
  if (std::count_if(event.encodings.begin(), event.encodings.end(), same_type) == 1) return {kAnyCpu};
  return {encoding.cpus.begin(), encoding.cpus.end()};
}

/// Empty if the thread has ended.
std::vector<os::Fd> open_on_thread(const Event& event, std::uint32_t tid, bool before_exec) {
  std::vector<os::Fd> counter;
  for (const Encoding& encoding : event.encodings) {
    perf_event_attr attributes = counting_attributes(event, encoding);
    attributes.inherit = 1;
    attributes.disabled = attributes.enable_on_exec = before_exec ? 1 : 0;
    for (const int cpu : cpus_for_thread(event, encoding)) {
      os::Fd opened = os::open_perf_event(attributes, static_cast<pid_t>(tid), cpu);
      if (!opened && errno == ESRCH) return {};
      if (!opened) throw cannot_count(event, os::explain_perf_error(errno, false));
      counter.push_back(std::move(opened));
    }
  }
  return counter;
}

/// Empty if that CPU lacks the event, or has gone offline.
std::vector<os::Fd> open_on_cpu(const Event& event, unsigned cpu, const os::Fd& cgroup) {
  std::vector<os::Fd> counter;
  for (const Encoding& encoding : event.encodings) {
    if (!encoding.cpus.empty() && !std::ranges::binary_search(encoding.cpus, cpu)) continue;
    os::Fd opened = os::open_perf_event(counting_attributes(event, encoding), cgroup.get(),
                                        static_cast<int>(cpu), -1, cgroup ? PERF_FLAG_PID_CGROUP : 0);
    if (!opened && errno == ENODEV && !std::ranges::binary_search(os::online_cpus(), cpu)) return {};
    if (!opened)
      throw cannot_count(event,
                         cgroup ? os::explain_cgroup_error(errno) : os::explain_perf_error(errno, true));
    counter.push_back(std::move(opened));
  }
  return counter;
}

/// A thread's descriptors are all enabled whenever it runs, and take turns at counting.
Reading read_counter(const std::vector<os::Fd>& counter) {
  Reading sum;
  for (const os::Fd& fd : counter) {
    std::array<std::uint64_t, 3> values{};
    if (read(fd.get(), values.data(), sizeof values) != sizeof values) continue;
    sum.count += values[0];
    sum.enabled = std::max(sum.enabled, static_cast<Nanos>(values[1]));
    sum.running += static_cast<Nanos>(values[2]);
  }
  // They are not read at one instant, nor switched at one, so their times never quite add up.
  if (counter.size() > 1 && sum.running >= sum.enabled - sum.enabled / 200) sum.enabled = sum.running;
  return sum;
}

}  // namespace

Counters::Counters(const std::vector<Event>& events, const source::Scope& scope)
    : kinds_(events), scope_(scope), events_(events.size()) {
  os::allow_many_files();
  // First, since it takes a while.
  if (const auto found = std::ranges::find_if(events, &Event::of_waits); found != events.end())
    waits_ = std::make_unique<WaitTotal>(*found, scope);
  // Listed once: a thread that starts later inherits, and must not be counted twice.
  std::vector<std::uint32_t> threads;
  for (const std::uint32_t pid : scope.pids) {
    for (const std::uint32_t tid : os::threads_of(pid)) threads.push_back(tid);
  }
  if (scope.before_exec) threads = scope.pids;
  const std::vector<unsigned> cpus = scope.whole_machine() ? os::online_cpus() : std::vector<unsigned>{};
  if (!scope.cgroup.empty()) cgroup_ = source::open_perf_cgroup(scope.cgroup);

  for (std::size_t i = 0; i < events.size(); ++i) {
    if (events[i].of_waits) continue;
    for (const std::uint32_t tid : threads)
      events_[i].push_back(open_on_thread(events[i], tid, scope.before_exec));
    for (const unsigned cpu : cpus) {
      if (scope.has_cpu(cpu)) events_[i].push_back(open_on_cpu(events[i], cpu, cgroup_));
    }
    std::erase_if(events_[i], [](const Counter& counter) { return counter.empty(); });
    if (!events_[i].empty()) continue;
    if (!scope.whole_machine()) throw Error(os::explain_perf_error(ESRCH, false));
    throw Error("none of the chosen CPUs can count " + events[i].name, "see pmcctl list");
  }
  made_ = os::monotonic_now();
}

void Counters::add_cpu(unsigned cpu) {
  if (!scope_.whole_machine() || !scope_.has_cpu(cpu)) return;
  for (std::size_t i = 0; i < kinds_.size(); ++i) events_[i].push_back(open_on_cpu(kinds_[i], cpu, cgroup_));
}

bool Counters::rejoin(std::uint32_t pid) {
  bool joined = false;
  try {
    for (const std::uint32_t tid : os::threads_of(pid)) {
      for (std::size_t i = 0; i < kinds_.size(); ++i) {
        if (kinds_[i].of_waits) continue;
        Counter counter = open_on_thread(kinds_[i], tid, false);
        if (counter.empty()) break;
        events_[i].push_back(std::move(counter));
        joined = true;
      }
    }
  } catch (const Error&) {
    // As for any other user, its time then shows as hidden.
  }
  return joined;
}

Readings Counters::read() {
  // Read before the counters, so that it is never ahead of them by chance.
  const Nanos used = scope_.before_exec ? os::usage_of_trees(scope_.pids).both() : 0;
  Readings readings = read_counters();
  const Nanos followed = std::ranges::max(readings.events, {}, &Reading::enabled).enabled;
  // The kernel's account also has the moment before the exec.
  if (os::followed_only_to_exec(followed, used) || used - followed > std::max(kLeastHidden, used / 100))
    hidden_ = std::max(hidden_, used - followed);
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    Reading& reading = readings.events[i];
    if (kinds_[i].of_waits) continue;
    if (kinds_[i].unit == Unit::nanoseconds) {
      reading += {static_cast<std::uint64_t>(hidden_), hidden_, hidden_};
    } else {
      reading.hidden = hidden_;
    }
  }
  return readings;
}

Readings Counters::read_counters() const {
  Readings readings{.duration = os::monotonic_now() - made_};
  for (const std::vector<Counter>& counters : events_) {
    Reading& sum = readings.events.emplace_back();
    for (const Counter& counter : counters) sum += read_counter(counter);
  }
  // Last, since it takes a while.
  if (waits_)
    readings.events[std::ranges::find_if(kinds_, &Event::of_waits) - kinds_.begin()].count = waits_->read();
  return readings;
}

}  // namespace pmc::counting
