// SPDX-License-Identifier: GPL-2.0-or-later
// Code that runtimes generate. An address there means something only together with a time, so an
// image stands for one process in one short interval.
#pragma once

#include <map>
#include <memory>

#include "base/model/record.h"
#include "collect/naming/io_pool.h"
#include "collect/naming/late_names.h"

namespace pmc::collect {

/// The counting thread calls all but wait().
class JitImages : NonCopyable {
 public:
  explicit JitImages(std::shared_ptr<code::Symbolizer> symbolizer);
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

 private:
  class Runtime;
  class Interval;
  struct Entry {
    std::shared_ptr<Runtime> runtime;
    std::shared_ptr<Interval> interval;
  };
  Entry* entry_for(std::uint32_t pid, Nanos born, Nanos time);

  std::shared_ptr<IoPool> io_pool_;
  std::shared_ptr<code::Symbolizer> symbolizer_;
  std::map<std::pair<std::uint32_t, Nanos>, Entry> entries_;  ///< By pid, and when it was first seen.
  Nanos interval_length_;
  Nanos counted_since_ = 0;
  std::uint64_t samples_ = 0;
};

}  // namespace pmc::collect
