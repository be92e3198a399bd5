// SPDX-License-Identifier: GPL-2.0-or-later
// Walks Python's frames for the perf source. The program is loaded when the first interpreter is met, so a
// host without one never runs it.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "collect/bpf/python_frames.h"
#include "collect/source/runtime_walker.h"

namespace pmc::bpf {

class Walker final : public source::RuntimeWalker {
 public:
  std::string prepare(pmcs_runtime_kind kind) override;
  bool set(std::uint64_t start_stack, const pmcs_runtime& runtime) override;

  /// A sampled event that is connected to its CPU's ring. It must be removed before it is closed.
  void add_event(int fd, unsigned cpu, bool follows_thread);
  void remove_event(int fd);
  /// Whether a sample with that ID is the program's output.
  bool is_output(unsigned cpu, std::uint64_t id);

 private:
  /// With the mutex held. Returns whether it worked.
  bool attach(int fd, unsigned cpu);

  std::once_flag loading_;
  std::string problem_;  ///< It is set while loading.
  std::mutex mutex_;
  std::optional<Object> object_;
  std::map<int, unsigned> events_;  ///< With their CPUs.
  std::map<unsigned, FrameOutput> outputs_;
  bool follows_threads_ = false;
};

}  // namespace pmc::bpf
