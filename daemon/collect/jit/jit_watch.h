// SPDX-License-Identifier: GPL-2.0-or-later
// Decides when each runtime's files are looked at, and which runtimes keep theirs open.
#pragma once

#include <memory>
#include <vector>

#include "collect/jit/jit_reader.h"

namespace pmc::collect {

class JitWatch : public std::enable_shared_from_this<JitWatch> {
 public:
  JitWatch(std::shared_ptr<code::Symbolizer> symbolizer, const JitLimits& limits);

  // For the counting thread. The runtimes are those that follow() returned.

  /// A new runtime, which is looked at for as long as somebody holds it.
  std::shared_ptr<Runtime> follow(std::uint32_t pid, Nanos time);
  /// Notes a sample, and the count of those since the last call.
  void note_samples(const std::shared_ptr<Runtime>& runtime, Nanos time, std::size_t count);
  /// Its first thread has ended, so it may be about to.
  static void note_exit(Runtime& runtime);
  /// Whether the runtime has had to give up its files. A new one can take its place.
  static bool is_evicted(const Runtime& runtime);
  /// Whether a runtime with a jitdump may have been.
  [[nodiscard]] bool has_evicted() const { return has_evicted_; }
  /// Call it a few times a second.
  void supervise();

  // For any thread.

  /// A runtime that is looked at only on request.
  std::shared_ptr<Runtime> make_runtime(std::uint32_t pid, Nanos time);
  void look_now(const std::shared_ptr<Runtime>& runtime);
  /// Waits for the looks that are due.
  void wait(Nanos deadline);
  JitReader& reader() { return *reader_; }
  void stop();

 private:
  struct Watched;
  using Shared = std::shared_ptr<Watched>;

  void keep_looking(const Shared& runtime, Nanos delay);
  void look_and_go_on(const Shared& runtime);
  void review();
  void evict(std::vector<Shared>& runtimes);
  void spread_looks(const std::vector<Shared>& runtimes, Nanos now);

  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const JitLimits limits_;
  const std::shared_ptr<JitReader> reader_;
  IoPool io_pool_;

  std::vector<std::weak_ptr<Watched>> runtimes_;
  std::size_t unreviewed_ = 0;
  Nanos next_review_ = 0;
  bool has_evicted_ = false;
};

}  // namespace pmc::collect
