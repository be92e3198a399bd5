// SPDX-License-Identifier: GPL-2.0-or-later
// One file that processes map, and how far the reading of its names has come.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/model/record.h"
#include "base/os/fd.h"
#include "collect/naming/late_names.h"

namespace pmc::collect {

class FileImages;

/// Each mapping starts with an image of its own, since only a job can tell which contents its
/// inode had. That job points it to the one shared image of those contents.
class FileImage : public Image, public NamedCode, public std::enable_shared_from_this<FileImage> {
 public:
  enum class Progress : std::uint8_t {
    coming,   ///< The file is being opened or read, or waits for its turn.
    ready,    ///< The Symbolizer holds its names.
    evicted,  ///< It is to be read again: its names were dropped to make room, or a reader failed.
    failed,
  };
  /// What a file has told of some offsets.
  struct Answer {
    Module module;
    code::Names names;
  };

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
  struct Use {
    std::uint64_t frames = 0;
    std::uint64_t new_frames = 0;  ///< Since the last that was returned.
  };
  /// For the counting thread. Returns how much the file is used: at once, and then ever more seldom.
  std::optional<Use> note_frame(Nanos time) {
    if (!is_shared_ || (++frames_ < 4 * told_frames_ && time < told_at_ + kMinute)) return std::nullopt;
    told_at_ = time;
    return Use{frames_, frames_ - std::exchange(told_frames_, frames_)};
  }
  /// For an image that note_frame() has told of: its file, and its module once that has been read.
  [[nodiscard]] const struct stat& status() const { return status_; }
  std::optional<Module> identified();
  /// Its unwind table for a store to keep, once. It is empty if the store had it, or it is not there yet.
  std::string take_table_to_keep();
  [[nodiscard]] bool has_table_to_keep() const { return table_recipe_ != 0; }
  /// It turned out to be no program but memory, in which a runtime generates code.
  [[nodiscard]] bool is_jit_memory() const { return jit_memory_.load(std::memory_order_relaxed); }
  [[nodiscard]] const Mapping& mapping() const { return mapping_; }
  [[nodiscard]] bool holds_runtime() const { return holds_runtime_.load(std::memory_order_relaxed); }

  [[nodiscard]] std::string_view path() const override { return mapping_.path; }
  Unwinding unwinding() override;
  void prepare(std::span<const std::uint64_t> offsets) override;
  std::vector<Frame> name(std::span<const std::uint64_t> offsets, FrameWriter& writer) override;
  Module module(const std::string& unnamed_reason) override;

  /// The successor, if there is one, and otherwise this image.
  std::shared_ptr<FileImage> current();
  Progress progress();
  /// Who asked for the file to be read.
  std::uint32_t user();
  /// What its code is stored under until its names come.
  Module pending_module();
  /// For the current image.
  Answer look_up(std::span<const std::uint64_t> offsets, code::Wait wait);
  /// Likewise for the current image: the frame of one of those offsets, which is bare if it has no function.
  Frame frame_of(std::uint64_t offset, const Answer& answer, std::size_t lookup, FrameWriter& writer);

 private:
  friend class FileImages;
  static constexpr Nanos kNever = INT64_MAX;
  // These three are called with the owner's mutex held.
  [[nodiscard]] bool is_settled() const { return loaded_ || unreadable_; }
  [[nodiscard]] bool is_being_read(const FileImage& source) const;
  [[nodiscard]] Module described() const;

  const std::weak_ptr<FileImages> owner_;
  const Mapping mapping_;
  std::atomic<Nanos> last_sample_ = 0;
  std::atomic<Nanos> ask_after_ = 0;
  std::atomic<bool> jit_memory_ = false;
  std::atomic<bool> holds_runtime_ = false;
  /// `shared_` is written once, before this. A sample from this time on proves that it is what ran.
  std::atomic<Nanos> succeeded_from_ = kNever;
  std::shared_ptr<FileImage> shared_;
  bool is_shared_ = false;  ///< It is set with `status_`, before another thread has the image.
  std::uint64_t frames_ = 0;
  std::uint64_t told_frames_ = 0;
  Nanos told_at_ = 0;

  // The rest is guarded by the owner's mutex.
  std::string problem_;  ///< "cause; remedy", if there are no names.
  std::string identity_;
  bool loaded_ = false;                         ///< The Symbolizer holds its names.
  std::shared_ptr<const unwind::Table> table_;  ///< Comes and goes with the names.
  std::atomic<std::uint64_t> table_recipe_ = 0;
  struct stat status_ {};
  std::shared_ptr<const os::Fd> file_;
  Mapping holder_;  ///< The mapping through which `file_` was opened.
  Nanos held_until_ = 0;
  unsigned openings_ = 0;  ///< The jobs that are to open the file because it was sampled.
  Nanos asked_ = 0;        ///< Since when there have been such jobs.
  bool loading_ = false;   ///< It is being read, or waits for its turn.
  bool unreadable_ = false;
  bool evicted_ = false;
  unsigned failed_readings_ = 0;  ///< In a row, and through no fault of the file.
  bool build_id_asked_ = false;
  std::uint32_t user_ = 0;
  Nanos queued_ = 0;
  Nanos user_busy_since_ = 0;  ///< Since when that user's files had kept the readers busy by then.
  Nanos reload_after_ = 0;
  Nanos fetch_awaited_until_ = 0;
};

}  // namespace pmc::collect
