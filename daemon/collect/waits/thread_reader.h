// SPDX-License-Identifier: GPL-2.0-or-later
// Reads from outside where threads are waiting, without stopping or waking them.
#pragma once

#include <pmcsample/runtimes.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/os/cgroups.h"
#include "collect/waits/hook.h"
#include "collect/waits/kernel_index.h"

namespace pmc::waits {

/// It is true only if the thread did not run while it was read, which the reader cannot know.
struct ThreadReading {
  Nanos time = 0;           ///< When it was complete.
  bool is_blocked = false;  ///< If not, it is running, ready or gone.
  bool is_in_scope = true;
  bool is_kernel_thread = false;
  std::uint32_t cpu = 0;  ///< The last that it ran on.
  std::vector<Clue> clues;
  std::uint64_t cgroup = 0;
  std::string turns;  ///< It changes whenever the thread runs; empty if the kernel does not say.
  /// That of a process that may yet turn out to be an interpreter; else 0.
  std::uint64_t start_stack = 0;
  std::shared_ptr<const SampledStack> stack;
};

/// Any thread may call.
class ThreadReader : NonCopyable {
 public:
  ThreadReader(const source::Settings& settings, bool names_v1_cgroups);

  struct Wanted {
    std::uint32_t tid = 0;
    std::shared_ptr<const ThreadReading> before;  ///< If it has not run since, the answer is a copy of this.
  };
  /// One for each of a process's threads. It may block for as long as that process likes.
  std::vector<ThreadReading> read(std::uint32_t pid, const std::vector<Wanted>& threads,
                                  const RegisterReader& registers);

  /// As RuntimeWalker::set().
  void set_runtime(std::uint64_t start_stack, const pmcs_runtime& runtime);
  /// Whether a new reading would have interpreted frames that this one lacks.
  [[nodiscard]] bool could_tell_more(const ThreadReading& reading) const;

  [[nodiscard]] std::shared_ptr<const KernelIndex> kernel() const;
  /// Reads the kernel's symbols again if modules have come or gone. That takes a tenth of a second.
  void refresh_kernel();

 private:
  void read_cgroup(std::uint32_t pid, ThreadReading& reading) const;
  void read_thread(std::uint32_t pid, std::uint32_t tid, const RegisterReader& registers,
                   ThreadReading& reading);
  void read_user_stack(const pmcs_thread& thread, SampledStack& stack, ThreadReading& reading);
  [[nodiscard]] std::optional<pmcs_cpython_layout> layout_of(std::uint64_t start_stack) const;

  const source::StackSettings stacks_;
  const bool cgroup_v1_;
  const os::CgroupMount cgroup_mount_;
  std::uint64_t scope_cgroup_ = 0;  ///< An inode, or 0 for all.
  /// Of the copies of stacks that exist.
  const std::shared_ptr<std::atomic<std::size_t>> held_bytes_ = std::make_shared<std::atomic<std::size_t>>();

  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, pmcs_cpython_layout> layouts_;
  std::string modules_;  ///< Those that `kernel_` knows, with their addresses.
  std::shared_ptr<const KernelIndex> kernel_;
};

/// The stack in the text of /proc/PID/stack or /proc/PID/wchan, innermost first. Frames that have no address
/// still give clues.
struct KernelStack {
  std::vector<std::uint64_t> frames;
  std::vector<Clue> clues;
  bool is_whole = true;
};
KernelStack parse_kernel_stack(std::string_view text, const KernelIndex& kernel);

/// The registers that /proc/PID/syscall tells of; nothing for a thread that is not blocked.
std::optional<pmcs_registers> parse_system_call(std::string_view text);

}  // namespace pmc::waits
