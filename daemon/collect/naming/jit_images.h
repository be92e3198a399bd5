// SPDX-License-Identifier: GPL-2.0-or-later
// Code that runtimes generate. An address there means something only together with a time, so an
// image stands for one process in one short slice of time.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>

#include "base/model/record.h"
#include "collect/naming/image.h"
#include "collect/naming/io_pool.h"

namespace pmc::collect {

/// The counting thread calls all but wait() and name_late().
class JitImages {
 public:
  JitImages();
  JitImages(const JitImages&) = delete;
  JitImages& operator=(const JitImages&) = delete;
  ~JitImages();

  /// Starts to look for the process's perf map, given an anonymous mapping, or opens its jitdump.
  void watch(const Mapping& mapping);
  /// From `time` on, the pid is another program's.
  void end(std::uint32_t pid, Nanos time);
  /// For a sample in the program that the pid has run since `born`. Offsets in it are addresses.
  std::shared_ptr<Image> image_at(std::uint32_t pid, Nanos born, Nanos time);

  void supervise(Nanos released);
  /// Waits for the maps that prepared images have asked for.
  void wait();
  /// Adds the names that maps now give to code of earlier windows. Call it before naming this one.
  void name_late(FrameWriter& writer);

 private:
  class Runtime;
  class Slice;
  struct Entry {
    std::shared_ptr<Runtime> runtime;
    std::shared_ptr<Slice> slice;
  };
  Entry* entry_for(std::uint32_t pid, Nanos born, Nanos time);

  std::shared_ptr<IoPool> io_pool_;
  std::shared_ptr<std::atomic<std::size_t>> memory_;
  std::map<std::pair<std::uint32_t, Nanos>, Entry> entries_;  ///< By pid, and when it was first seen.
  std::set<std::shared_ptr<Runtime>> owing_;  ///< Those that owe names. For the writing thread.
  Nanos slice_length_;
  Nanos counted_since_ = 0;
  std::uint64_t samples_ = 0;
};

}  // namespace pmc::collect
