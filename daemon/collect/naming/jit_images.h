// SPDX-License-Identifier: GPL-2.0-or-later
// Code that runtimes generate. An address there means something only together with a time, so an
// image stands for one process in one short interval.
#pragma once

#include <map>
#include <memory>

#include "base/model/record.h"
#include "code/symbolizer.h"
#include "collect/jit/jit_limits.h"
#include "collect/naming/image.h"

namespace pmc::collect {

class JitNamer;
class JitWatch;
class Runtime;

class JitImages : NonCopyable {
 public:
  /// As of the last window.
  struct Backlog {
    std::size_t runtimes = 0;  ///< Those whose names wait for their files to be read.
    std::uint64_t bytes = 0;   ///< What is still to be read of those.
  };

  explicit JitImages(std::shared_ptr<code::Symbolizer> symbolizer, JitLimits limits = {});
  ~JitImages();

  // For the counting thread.

  /// Starts to look for the process's perf map, given an anonymous mapping, or opens its jitdump.
  void watch(const Mapping& mapping);
  /// The first thread of the process has ended.
  void exited(std::uint32_t pid);
  /// From `time` on, the pid is another program's.
  void end(std::uint32_t pid, Nanos time);
  /// The child has its parent's code of that time, which only the parent has announced.
  void fork(std::uint32_t parent, std::uint32_t child, Nanos time);
  /// The process runs another program now, or its ID is a new one's.
  void disinherit(std::uint32_t pid) { descents_.erase(pid); }
  [[nodiscard]] bool follows_frame_pointers(std::uint32_t pid, Nanos born, Nanos time) const;
  /// For a sample in the program that the pid has run since `born`. Offsets in it are addresses.
  std::shared_ptr<Image> image_at(std::uint32_t pid, Nanos born, Nanos time);
  void supervise(Nanos released);

  // For the writing thread, between the images' prepare() and name().

  /// Waits for the maps, and returns whether no name is still to come from what they hold now. Code whose
  /// name has not come is stored by address, and named later.
  bool wait(const NameWait& limit);
  /// Appends the names that have come for earlier windows.
  void collect(FrameWriter& writer, std::vector<Function>& late_names);

  // For any thread.

  /// Looks for names for addresses that an earlier sampler stored without one.
  void resume(const Module& module, const std::vector<std::uint64_t>& addresses);
  [[nodiscard]] Backlog backlog() const;

 private:
  class Interval;
  struct Entry {
    std::shared_ptr<Runtime> runtime;
    std::shared_ptr<Interval> interval;
    std::size_t samples = 0;  ///< In that interval.
  };
  struct Ancestor {
    std::shared_ptr<Runtime> runtime;
    Nanos forked = 0;
  };
  struct Descent {
    std::vector<Ancestor> ancestors;  ///< The oldest first.
    Nanos exited = INT64_MAX;
  };
  Entry& entry_for(std::uint32_t pid, Nanos born, Nanos time);

  std::shared_ptr<JitWatch> watch_;
  std::unique_ptr<JitNamer> namer_;
  std::map<std::pair<std::uint32_t, Nanos>, Entry> entries_;  ///< By pid, and when it was first seen.
  std::map<std::uint32_t, Descent> descents_;                 ///< By pid.
  Nanos interval_length_;
  Nanos counted_since_ = 0;
  std::uint64_t samples_ = 0;
};

}  // namespace pmc::collect
