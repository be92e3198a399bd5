// SPDX-License-Identifier: GPL-2.0-or-later
// Gives a store the files that were sampled, while they are still there to be copied.
#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "code/symbolizer.h"
#include "collect/naming/fair_queue.h"
#include "collect/naming/file_images.h"
#include "collect/naming/io_pool.h"
#include "store/local/builds.h"

namespace pmc::collect {

/// Any thread may call, and none waits for a file but in wait().
class CodeKeeper : public std::enable_shared_from_this<CodeKeeper> {
 public:
  CodeKeeper(std::shared_ptr<store::Builds> builds, std::shared_ptr<code::Symbolizer> symbolizer,
             const std::shared_ptr<FileImages>& files, FairQueue::Pace pace)
      : builds_(std::move(builds)),
        symbolizer_(std::move(symbolizer)),
        files_(files),
        copier_(std::move(pace)) {}

  struct Offer {
    std::shared_ptr<FileImage> image;
    FileImage::Use use;
    Mapping seen;  ///< Where a process has it, as for FileImages::want().
    std::vector<std::uint32_t> relatives;
  };
  void offer(Offer offer);
  /// Call it a few times a second.
  void supervise();
  /// Until all offers have been dealt with.
  void wait(const NameWait& limit);
  void stop();

 private:
  struct Job;
  void consider(const std::shared_ptr<Job>& job);
  void find_debug_file(const std::shared_ptr<Job>& job, const Module& module);
  void copy(const Job& job, const Module& module);
  void keep_table(const Job& job, const Module& module);

  const std::shared_ptr<store::Builds> builds_;
  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const std::weak_ptr<FileImages> files_;
  struct Jobs {
    std::mutex mutex;
    std::set<std::pair<uid_t, const FileImage*>> files;  ///< With their owners. Each has one job.
  };
  const std::shared_ptr<Jobs> jobs_ = std::make_shared<Jobs>();
  IoPool opener_;
  FairQueue copier_;
};

}  // namespace pmc::collect
