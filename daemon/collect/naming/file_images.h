// SPDX-License-Identifier: GPL-2.0-or-later
// The files that processes map: opened at once, told apart by their contents, given to the Symbolizer
// when they are first sampled, and soon closed.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "collect/naming/fair_queue.h"
#include "collect/naming/file_image.h"
#include "collect/naming/io_pool.h"
#include "collect/naming/naming_backlog.h"
#include "collect/naming/pending_files.h"
#include "store/local/builds.h"

namespace pmc::collect {

class RunningFiles;

inline constexpr const char* kFileGone =
    "the file was gone or changed before it could be read; keep it for 200 ms after its process starts";
inline constexpr const char* kFileBlocked =
    "reading the file did not finish in time; check the filesystem that holds it";

/// Any thread may call, and none is made to wait for a file, but in the two waits.
class FileImages : public std::enable_shared_from_this<FileImages> {
 public:
  /// `builds` may have unwind tables that need not be compiled again.
  explicit FileImages(std::shared_ptr<code::Symbolizer> symbolizer, FairQueue::Pace pace = {},
                      std::shared_ptr<const store::Builds> builds = nullptr);

  /// Starts to open the mapping's file. `fresh` says that it was mapped just now.
  std::shared_ptr<FileImage> open(const Mapping& mapping, bool fresh);
  std::shared_ptr<FileImage> vdso(const Mapping& mapping);
  /// Starts to read the names of an image that was sampled where `seen` says. If that process is
  /// gone, its `relatives` may still have the same root folder.
  void want(const std::shared_ptr<FileImage>& image, Mapping seen, std::vector<std::uint32_t> relatives);
  /// Starts to look for the files of modules that an earlier sampler left pending.
  void resume(const std::vector<PendingModule>& modules);

  /// Runs a job that calls the symbolizer after that user's loads, so that it needs no worker of its own. It
  /// may be dropped.
  void post_after_loads(std::uint32_t user, FairQueue::Job job) {
    loader_.post(user, symbolizer_->new_id(), std::move(job), false);
  }

  /// Call it a few times a second.
  void supervise();
  /// For the writing thread. Waits for the images that it has prepared, unless they are pending already.
  void wait(const NameWait& limit);
  /// Waits until all pending code has late frames, and returns true, or until some must be collected first.
  bool wait_for_pending(const NameWait& limit);
  /// Appends the late frames that have come since the last call.
  void collect(FrameWriter& writer, std::vector<LateFrame>& late_frames) {
    pending_->collect(writer, late_frames);
  }
  [[nodiscard]] NamingBacklog backlog();
  void stop();

 private:
  friend class FileImage;
  using Shared = std::shared_ptr<FileImage>;
  /// Device, inode, size, the times of the last write and change, and the path.
  using Key = std::tuple<dev_t, ino_t, off_t, Nanos, Nanos, std::string>;

  struct Opening;
  void run_opening(const Opening& opening);
  Shared adopt(FileImage& image, const struct stat& status, Nanos settled);
  void start_loading(const Shared& image, std::uint32_t user, bool sampled);
  std::shared_ptr<const os::Fd> close_one_too_many();
  void load(const Shared& image);
  void start_loading_vdso(const Shared& image);
  void start_fetching(const Shared& image, const std::shared_ptr<const os::Fd>& file,
                      const code::ProgramFile& program);
  void identify_slow_files(Nanos now);
  void identify(FileImage& image);
  void load_stored(const Shared& image, const Module& module, RunningFiles& running);
  void release_files(Nanos now);
  void evict(Nanos now);
  void wait_until(const NameWait& limit, const std::function<bool()>& done);

  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const std::shared_ptr<const store::Builds> builds_;
  const std::size_t most_held_;  ///< The files that may wait, open, for a first sample or to be read.
  const std::shared_ptr<PendingFiles> pending_ = std::make_shared<PendingFiles>();
  IoPool opener_;
  IoPool sampled_opener_;  ///< Files that were sampled never wait behind those that were only mapped.
  FairQueue loader_;
  FairQueue identifier_;
  FairQueue fetcher_;
  std::atomic<Nanos> next_sweep_ = 0;
  std::atomic<bool> finishing_ = false;
  // These two are for the writing thread.
  std::vector<Shared> awaited_;
  code::Wait demangling_ = code::Wait::briefly;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Key, Shared> shared_;
  std::vector<Shared> holding_;            ///< Those with an open file.
  std::multiset<std::uint32_t> fetching_;  ///< The user of each file that waits for debuginfod.
  std::vector<Shared> resumed_;
  std::map<std::string, Shared> special_;
};

}  // namespace pmc::collect
