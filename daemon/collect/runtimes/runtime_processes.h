// SPDX-License-Identifier: GPL-2.0-or-later
// Which processes run Python or Java, and when. Records may come in any order.
#pragma once

#include "collect/runtimes/runtime_process.h"

namespace pmc::collect {

/// For the counting thread.
class RuntimeProcesses : NonCopyable {
 public:
  /// What has been read of all their code. Beyond it, the user with most forgets what was used least lately.
  static constexpr std::size_t kMostBytes = 16U << 20U;
  static constexpr std::size_t kMostOfOneUser = 4096;

  /// Without a walker, it does nothing.
  RuntimeProcesses(std::shared_ptr<code::Symbolizer> symbolizer,
                   std::shared_ptr<source::RuntimeWalker> walker);
  ~RuntimeProcesses() { services_.queue.stop(); }

  /// A file has been mapped, or was found to be. It is looked at if its name is likely, and then before the
  /// first sample if that is `at_once`.
  void notice(const Mapping& mapping, bool is_new, bool at_once);
  /// A file that is known to hold a runtime has been sampled in a process that find() knows nothing of.
  void suspect(const Mapping& mapping);
  /// It may be told more than once.
  void fork(const Fork& fork);
  /// From `time` on, the pid is another program's.
  void end(std::uint32_t pid, Nanos time);
  void exited(std::uint32_t pid, Nanos time);

  /// Asks about the code in these samples now, while it is still there.
  void look_ahead(const std::vector<Record>& records);
  /// Starts the jobs that have been asked for, and takes in those that are done.
  void flush();
  void advance(Nanos released);
  /// Waits that long at most for the attempts to attach that are under way.
  void wait(Nanos longest);

  /// Null unless the process may have had a runtime at that time.
  std::shared_ptr<RuntimeProcess> find(std::uint32_t pid, Nanos time);
  /// Whether the process's generated code is left to its runtime to walk.
  bool walks_generated_code(std::uint32_t pid, Nanos time);
  /// The process has asked for something.
  void keep_flushing(const std::shared_ptr<RuntimeProcess>& process) { busy_.insert(process); }
  /// What the readers of a window must know, since the last call.
  std::vector<std::string> take_notes();

 private:
  using Processes = std::multimap<std::uint32_t, std::shared_ptr<RuntimeProcess>>;

  std::shared_ptr<RuntimeProcess> add(const Mapping& mapping, bool is_new);
  bool has_room(std::uint32_t pid, std::uint32_t user);
  void sweep(Nanos released);
  void each_code(const std::function<void(std::uint32_t user, KnownCode&)>& use);
  void keep_within_bytes();
  void make_room_for_names();

  RuntimeServices services_;
  Processes processes_;                          ///< By pid.
  std::map<std::uint32_t, std::size_t> counts_;  ///< By user.
  std::set<std::shared_ptr<RuntimeProcess>> busy_;
  std::vector<pmcs_runtime_frame> frames_;
  Nanos next_sweep_ = 0;
  Nanos next_ageing_ = 0;
};

}  // namespace pmc::collect
