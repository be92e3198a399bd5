// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "base/model/basics.h"

namespace pmc::collect {

/// Starts a detached thread that takes no signals and has the usual priority. Returns false if it cannot.
bool start_naming_thread(std::function<void()> run);
/// Runs the job and destroys it, with the lock released.
void run_naming_job(std::function<void()> job, std::unique_lock<std::mutex>& lock);

/// Runs jobs that touch files, one at a time and off the caller's thread. Any of them may block for
/// ever; then another thread takes over, and only the jobs in the same strand stay behind: those of one
/// strand never overlap. A job may outlive this object, so it must share the ownership of what it uses. Any
/// thread may call.
class IoPool : NonCopyable {
 public:
  using Job = std::function<void()>;

  IoPool();
  ~IoPool();

  /// False, and the job is dropped, if too many wait or its strand has long been blocked.
  bool post(std::uint64_t strand, Job job, Nanos delay = 0);
  /// Looks for a blocked job. Call it a few times a second.
  void supervise();
  /// Until the jobs that are due now have run or are blocked, or `limit` has passed.
  void wait(Nanos limit);
  /// Drops the jobs that wait, and refuses new ones.
  void stop();

 private:
  class Workers;
  std::shared_ptr<Workers> workers_;
};

}  // namespace pmc::collect
