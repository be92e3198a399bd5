// SPDX-License-Identifier: GPL-2.0-or-later
// Reads from outside where threads are waiting, without stopping or waking them.
#pragma once

#include <mutex>

#include "base/os/cgroups.h"
#include "collect/waits/hook.h"
#include "collect/waits/kernel_index.h"
#include "collect/waits/schedstat.h"
#include "collect/waits/stack_copier.h"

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
  std::optional<Schedstat> schedstat;
  /// That of a process that may yet turn out to be an interpreter; else 0.
  std::uint64_t start_stack = 0;
  bool lacks_copy = false;  ///< Its stack ends with the registers, and a later try may do better.
  std::shared_ptr<const SampledStack> stack;  ///< Null if it is gone, or out of the scope.
};

/// Any thread may call.
class ThreadReader : NonCopyable {
 public:
  ThreadReader(const source::Settings& settings, bool names_v1_cgroups);

  struct Wanted {
    std::uint32_t tid = 0;
    std::shared_ptr<const ThreadReading> before;  ///< If it has not run since, the answer is a copy of this.
  };
  /// Gets a reading for each thread. A process can hold the copying of its stacks up, so there may be a first
  /// call without those.
  using Receiver = std::function<void(const std::vector<ThreadReading>&, bool is_final)>;
  void read(std::uint32_t pid, const std::vector<Wanted>& threads, const RegisterReader& registers,
            const Receiver& receive);

  /// As RuntimeWalker::set().
  void set_runtime(std::uint64_t start_stack, const pmcs_runtime& runtime) {
    copier_.set_runtime(start_stack, runtime);
  }
  /// Whether a new reading would have interpreted frames that this one lacks.
  [[nodiscard]] bool could_tell_more(const ThreadReading& reading) const;

  [[nodiscard]] std::shared_ptr<const KernelIndex> kernel() const;
  /// Reads the kernel's symbols again if modules have come or gone. That takes a tenth of a second.
  void refresh_kernel();

 private:
  void read_cgroup(std::uint32_t pid, ThreadReading& reading) const;
  /// All but the process's memory. Returns the registers.
  std::optional<pmcs_thread> read_state(std::uint32_t pid, std::uint32_t tid, const RegisterReader& registers,
                                        ThreadReading& reading) const;

  const bool keeps_stacks_;
  const bool cgroup_v1_;
  const os::CgroupMount cgroup_mount_;
  std::uint64_t scope_cgroup_ = 0;  ///< An inode, or 0 for all.
  StackCopier copier_;

  mutable std::mutex mutex_;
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
