// SPDX-License-Identifier: GPL-2.0-or-later
// What follows threads through the scheduler: the module, a BPF program, or perf's own records.
#pragma once

#include <functional>
#include <memory>

#include "collect/source/source.h"
#include "collect/waits/waiters.h"

namespace pmc::waits {

/// A wait that a hook has sampled. The sample's stack is as the kernel gave it, or null.
struct EndedWait {
  Sample sample;
  pmcs_wait wait{};
  bool has_arguments = false;  ///< Those in `wait`.
  bool is_carried = false;  ///< It stands for earlier waits, so its times tell only its two parts' lengths.
};

/// Gives a thread's registers, as PMCS_IOC_READ_THREAD does. Any thread may call, and it may take a while.
using RegisterReader = std::function<std::optional<pmcs_thread>(std::uint32_t tid)>;

/// For the draining thread.
class Hook : NonCopyable {
 public:
  /// Since it was made.
  struct Totals {
    std::uint64_t switches = 0;
    std::uint64_t taken = 0;
    std::uint64_t lost = 0;
    std::uint64_t untracked = 0;
    std::uint64_t copied_bytes = 0;  ///< Of stacks, unless the handler is timed.
    Nanos handler_time = 0;
    Nanos reading_time = 0;  ///< That the daemon has spent on following switches.
  };

  virtual ~Hook() = default;

  virtual void wake(os::Poller& /*poller*/) {}
  /// Empties the table. Returns the time before which no wait begins. Throws Error.
  virtual Nanos turn_on(Nanos period) = 0;
  /// Afterwards the hook costs nothing, and the table stays as it is.
  virtual void turn_off() = 0;
  virtual void set_period(Nanos period) = 0;

  /// Returns the time up to which the table, and the waits of this or the next call, tell of every switch.
  virtual Nanos drain(std::vector<EndedWait>& waits) = 0;
  /// No later time will count, until it is turned on again.
  virtual void end_at(Nanos /*time*/) {}
  /// Sampling ends, so the next drain() is to keep nothing for later.
  virtual void flush() {}
  virtual pmcs_waiters table() = 0;
  virtual Totals totals() = 0;

  /// It tells of no earlier time than this call's. Empty if only /proc can tell.
  virtual RegisterReader register_reader() { return {}; }
  /// The sample that was taken as a thread began its present wait, if the hook takes those.
  virtual const Sample* sample_at_start(const pmcs_waiter& /*waiter*/) { return nullptr; }
  /// Whether long waits may end without a stack, unless it is read while they last.
  [[nodiscard]] virtual bool misses_stacks() const { return false; }
  /// Null unless it has one of its own.
  [[nodiscard]] virtual std::shared_ptr<source::RuntimeWalker> runtime_walker() const { return nullptr; }
  /// The hierarchy whose cgroups its samples name.
  [[nodiscard]] virtual bool names_v1_cgroups() const { return false; }
  [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
};

}  // namespace pmc::waits
