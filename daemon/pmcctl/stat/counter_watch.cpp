// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/counter_watch.h"

#include "base/os/clock.h"
#include "base/os/perf_event.h"
#include "base/os/process_tree.h"

namespace pmc::counting {

CounterWatch::CounterWatch(Counters& counters, const source::Scope& scope) : counters_(&counters) {
  if (!os::may_count_whole_machine()) return;
  sideband_.emplace(scope.whole_machine() ? source::Sideband::Detail::cpus : source::Sideband::Detail::tasks,
                    true);
  sideband_->follow_machine();
  for (const std::uint32_t pid : scope.pids) processes_[pid].threads = os::threads_of(pid).size();
}

void CounterWatch::wake(os::Poller& poller) {
  if (sideband_) sideband_->wake(poller);
}

void CounterWatch::update() {
  if (!sideband_) return;
  const Nanos now = os::monotonic_now();
  std::vector<Record> records;
  for (const unsigned cpu : sideband_->drain(records)) counters_->add_cpu(cpu);
  orderer_.add(std::move(records));
  orderer_.release(now, [this](const Record& record, bool /*late*/) { follow(record); });
}

// To perf, a thread that execs a setuid program exits. So a process may live on after its last exit.
void CounterWatch::follow(const Record& record) {
  if (std::holds_alternative<SidebandLoss>(record)) {
    processes_.clear();  // Their threads can no longer be counted, and a guess might count one twice.
  } else if (const auto* fork = std::get_if<Fork>(&record)) {
    const auto found = processes_.find(fork->parent_pid);
    if (found == processes_.end()) {
      processes_.erase(fork->pid);
    } else if (fork->pid == fork->parent_pid) {
      found->second.threads += 1;
    } else {
      const Process& parent = found->second;
      const bool uncounted = fork->time >= parent.uncounted_from && fork->time < parent.uncounted_until;
      processes_[fork->pid] = {.threads = 1};
      if (uncounted) rejoin(fork->pid, fork->time);
    }
  } else if (const auto* exit = std::get_if<Exit>(&record)) {
    const auto found = processes_.find(exit->pid);
    if (found == processes_.end()) return;
    Process& process = found->second;
    if (process.threads > 1) {
      process.threads -= 1;
    } else if (exit->tid == exit->pid && exit->time >= process.uncounted_until) {
      rejoin(exit->pid, exit->time);
    }
  }
}

void CounterWatch::rejoin(std::uint32_t pid, Nanos uncounted_from) {
  Process& process = processes_[pid];
  process.uncounted_from = uncounted_from;
  process.uncounted_until = os::monotonic_now();
  rejoined_ = counters_->rejoin(pid) || rejoined_;
}

}  // namespace pmc::counting
