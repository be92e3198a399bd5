// SPDX-License-Identifier: GPL-2.0-or-later
// The files that processes map: opened at once, told apart by their contents, given to the Symbolizer
// when they are first sampled, and soon closed.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/model/record.h"
#include "base/os/fd.h"
#include "collect/naming/io_pool.h"
#include "collect/naming/late_names.h"

namespace pmc::collect {

class FileImages;

/// Each mapping starts with an image of its own, since only a job can tell which contents its
/// inode had. That job points it to the one shared image of those contents.
class FileImage : public Image, public NamedCode, public std::enable_shared_from_this<FileImage> {
 public:
  FileImage(FileImages& owner, Mapping mapping);

  /// The image to use in place of this one from now on, or null.
  [[nodiscard]] std::shared_ptr<FileImage> successor() const {
    return last_sample_.load(std::memory_order_relaxed) >= succeeded_from_.load() ? shared_ : nullptr;
  }
  /// Returns whether to call FileImages::want().
  bool note_sample(Nanos time) {
    if (time > last_sample_.load(std::memory_order_relaxed))
      last_sample_.store(time, std::memory_order_relaxed);
    return time >= ask_after_.load(std::memory_order_relaxed);
  }
  /// It turned out to be no program but memory, in which a runtime generates code.
  [[nodiscard]] bool is_jit_memory() const { return jit_memory_.load(std::memory_order_relaxed); }
  [[nodiscard]] const Mapping& mapping() const { return mapping_; }

  Unwinding unwinding(bool wait) override;
  void prepare(std::span<const std::uint64_t> offsets) override;
  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override;
  Module module(const std::string& unnamed_reason) override;

 private:
  friend class FileImages;
  static constexpr Nanos kNotYet = INT64_MAX;
  void add_frames(std::span<const std::uint64_t> offsets, FrameWriter& writer, std::vector<Frame>& frames);

  const std::weak_ptr<FileImages> owner_;
  const Mapping mapping_;
  std::atomic<Nanos> last_sample_ = 0;
  std::atomic<Nanos> ask_after_ = 0;
  std::atomic<bool> jit_memory_ = false;
  /// `shared_` is written once, before this. A sample from this time on proves that it is what ran.
  std::atomic<Nanos> succeeded_from_ = kNotYet;
  std::shared_ptr<FileImage> shared_;

  // The rest is guarded by the owner's mutex.
  std::string problem_;  ///< "cause; remedy", if there are no names.
  std::string identity_;
  bool loaded_ = false;                         ///< The Symbolizer holds its names.
  std::shared_ptr<const unwind::Table> table_;  ///< Comes and goes with the names.
  struct stat status_ {};
  std::shared_ptr<const os::Fd> file_;
  Mapping holder_;  ///< The mapping through which `file_` was opened.
  Nanos held_until_ = 0;
  bool wanted_ = false;
  bool loading_ = false;
  bool unreadable_ = false;
};

/// Any thread may call, and none is made to wait for a file, but in wait().
class FileImages : public std::enable_shared_from_this<FileImages> {
 public:
  explicit FileImages(std::shared_ptr<code::Symbolizer> symbolizer);

  /// Starts to open the mapping's file. `fresh` says that it was mapped just now.
  std::shared_ptr<FileImage> open(const Mapping& mapping, bool fresh);
  std::shared_ptr<FileImage> vdso(const Mapping& mapping);
  /// Starts to read the names of an image that was sampled where `seen` says. If that process is
  /// gone, its `relatives` may still have the same root folder.
  void want(const std::shared_ptr<FileImage>& image, Mapping seen, std::vector<std::uint32_t> relatives);

  /// Call it a few times a second.
  void supervise();
  /// Waits for the files that have been asked for.
  void wait();
  void stop();

 private:
  friend class FileImage;
  using Shared = std::shared_ptr<FileImage>;
  /// Device, inode, size, the times of the last write and change, and the path.
  using Key = std::tuple<dev_t, ino_t, off_t, Nanos, Nanos, std::string>;

  struct Opening;
  void run_opening(const Opening& opening);
  Shared adopt(FileImage& image, const struct stat& status, Nanos settled);
  void start_loading(const Shared& image);
  void load(const Shared& image);
  void release_files(Nanos now);
  void evict(Nanos now);

  const std::shared_ptr<code::Symbolizer> symbolizer_;
  const std::size_t most_held_;
  IoPool opener_;
  IoPool loader_;
  IoPool fetcher_;
  std::atomic<Nanos> next_sweep_ = 0;

  std::mutex mutex_;
  std::map<Key, Shared> shared_;
  std::vector<Shared> holding_;  ///< Those with an open file.
  std::map<std::string, Shared> special_;
};

}  // namespace pmc::collect
