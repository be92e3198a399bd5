// SPDX-License-Identifier: GPL-2.0-or-later
// One process that has mapped a runtime's file, from then until it ends or runs another program.
#pragma once

#include <set>

#include "collect/naming/fair_queue.h"
#include "collect/runtimes/known_code.h"

namespace pmc::collect {

/// A runtime as it runs. Forked processes share one.
struct RuntimeInstance {
  RuntimeInstance(const runtimes::Runtime& kind, std::shared_ptr<const Attempt> attempt)
      : runtime(kind),
        attached(std::move(attempt)),
        layout(runtimes::unpack<pmcs_runtime>(attached->attachment.layout)),
        code(kind, *attached) {}

  const runtimes::Runtime& runtime;
  const std::shared_ptr<const Attempt> attached;
  const pmcs_runtime layout;
  KnownCode code;
  bool has_shown_frames = false;
};

/// What all such processes have in common.
struct RuntimeServices {
  std::shared_ptr<RuntimeJobs> jobs;
  FairQueue queue;
  FunctionImages functions;
  /// By the start of the stack, and Attempt::standing.
  std::multimap<std::pair<std::uint64_t, decltype(Attempt::standing)>, std::weak_ptr<RuntimeInstance>>
      instances;
  std::set<std::string> notes;  ///< For the open window.
};

/// For the counting thread. It waits for nothing.
class RuntimeProcess : NonCopyable {
 public:
  enum class State : std::uint8_t { no_runtime, refused, starting, attached };

  RuntimeProcess(RuntimeServices& services, Mapping mapped, std::uint32_t uid);
  /// A child has all that its parent knows.
  RuntimeProcess(const RuntimeProcess& parent, const Fork& fork);

  /// Takes in the jobs that are done.
  State update();
  /// Tries to attach, unless that is under way, settled, or has been tried too lately for a sample of that
  /// time.
  void try_attaching(Nanos time);
  /// Asks about the code of a frame in a sample of that time. Returns the job to wait for, or null.
  std::shared_ptr<RuntimeJob> require(KnownCode::Entry& entry, const pmcs_runtime_frame& frame, Nanos time);
  /// Starts to read what has been asked about. Returns whether a job is under way.
  bool flush();

  [[nodiscard]] const std::shared_ptr<Attempt>& running_attempt() const { return attempt_; }
  /// Null unless it is attached.
  [[nodiscard]] RuntimeInstance* instance() const { return instance_.get(); }
  /// Null before the first attempt is done.
  [[nodiscard]] const Attempt* last_attempt() const { return last_attempt_.get(); }
  /// Its file's name tells this until its contents do. It may be null.
  [[nodiscard]] const runtimes::Runtime* runtime() const { return runtime_; }
  [[nodiscard]] RuntimeServices& services() const { return services_; }

  const Mapping mapping;  ///< Its time is when this began.
  const std::uint32_t user;
  Nanos ended = INT64_MAX;   ///< From then on, its ID is another program's.
  Nanos exited = INT64_MAX;  ///< When its first thread did.
  Nanos sampled = 0;
  Nanos found_alive = mapping.time;

 private:
  void settle(const std::shared_ptr<Attempt>& attempt);

  RuntimeServices& services_;
  const runtimes::Runtime* runtime_;
  State state_ = State::starting;
  Nanos first_tried_ = 0;
  std::shared_ptr<Attempt> attempt_;
  std::shared_ptr<const Attempt> last_attempt_;
  std::shared_ptr<RuntimeInstance> instance_;
  std::shared_ptr<Inquiry> running_;
  std::shared_ptr<Inquiry> next_;
  bool is_unreadable_ = false;
};

}  // namespace pmc::collect
