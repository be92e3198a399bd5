// SPDX-License-Identifier: GPL-2.0-or-later
// The two things that are asked of a process with a runtime. Either may block, so another thread does them,
// and samples that need them wait as they do for a file's unwind table.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "base/model/record.h"
#include "code/runtimes/runtime.h"
#include "code/symbolizer.h"
#include "collect/naming/image.h"
#include "collect/runtimes/process_opener.h"
#include "collect/source/runtime_walker.h"

namespace pmc::collect {

/// Its results belong to the other thread until it is done.
class RuntimeJob : public Image {
 public:
  explicit RuntimeJob(std::uint32_t user) : coming{user, os::monotonic_now()} {}

  Unwinding unwinding() override { return done ? Unwinding{.known = true} : Unwinding{.coming = coming}; }
  std::vector<Frame> name(std::span<const std::uint64_t> /*offsets*/, FrameWriter& /*writer*/) override {
    return {};
  }

  const Unwinding::Coming coming;
  Nanos began = 0;  ///< What it found held at some time between these two.
  Nanos ended = 0;
  std::atomic<bool> done = false;
};

/// The source walks a runtime's frames for as long as one of these lives.
class RuntimeUpload;

/// Finds out what runtime a mapped file holds, and has the source walk that process.
struct Attempt final : RuntimeJob {
  using RuntimeJob::RuntimeJob;

  bool is_hopeless = false;  ///< The file holds no runtime, or is no longer mapped.
  runtimes::Recognition file;
  std::vector<runtimes::Span> evaluator;  ///< As addresses in the process.
  runtimes::Attachment attachment;        ///< Its problem may be the file's or the source's too.
  std::uint64_t start_stack = 0;
  std::pair<std::uint32_t, std::uint64_t> standing;  ///< Its user and its mount namespace.
  std::uint64_t serial = 0;
  std::shared_ptr<RuntimeUpload> upload;
};

/// Reads what some frames' code is.
struct Inquiry final : RuntimeJob {
  using RuntimeJob::RuntimeJob;

  std::vector<runtimes::Question> questions;
  runtimes::Answers answers;  ///< None if that failed.
};

/// Any thread may call.
class RuntimeJobs : public std::enable_shared_from_this<RuntimeJobs> {
 public:
  RuntimeJobs(std::shared_ptr<code::Symbolizer> symbolizer, std::shared_ptr<source::RuntimeWalker> walker)
      : symbolizer_(std::move(symbolizer)), walker_(std::move(walker)) {}

  void run(Attempt& attempt, const Mapping& mapping);
  void run(Inquiry& inquiry, std::uint32_t pid, const Attempt& attached);

 private:
  friend class RuntimeUpload;
  /// Device, inode, size, the time of the last write, and the mapping's offset.
  using FileKey = std::tuple<dev_t, ino_t, off_t, std::int64_t, std::int64_t, std::uint64_t>;
  struct Uploaded {
    std::string layout;
    std::size_t users = 0;
  };

  runtimes::Recognition recognise(const Mapping& mapping);
  void attach(Attempt& attempt, const Mapping& mapping, const runtimes::Runtime& runtime);
  std::shared_ptr<RuntimeUpload> upload(std::uint64_t start_stack, const std::string& layout);
  void release(std::uint64_t start_stack);

  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const std::shared_ptr<source::RuntimeWalker> walker_;
  std::atomic<std::uint64_t> attempts_ = 0;
  ProcessOpener opener_;
  std::mutex mutex_;
  std::map<FileKey, runtimes::Recognition> files_;
  std::map<std::uint64_t, Uploaded> uploads_;  ///< By the start of the stack.
};

}  // namespace pmc::collect
