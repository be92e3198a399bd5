// SPDX-License-Identifier: GPL-2.0-or-later
// The code that windows hold as bare offsets of pending modules, until its files have been read.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "collect/naming/fair_queue.h"
#include "collect/naming/file_image.h"

namespace pmc::collect {

inline constexpr const char* kNamesPending =
    "its names are pending, as the file had not been read when this was stored; report again in a while, "
    "and see pmcctl status";

/// Each offset that it is given gets one late frame, whether or not the file could be read. Any thread may
/// call, and none is made to wait for a file.
class PendingFiles : public std::enable_shared_from_this<PendingFiles> {
 public:
  /// Beyond these, further code of a file is stored as its offset 0.
  struct Bounds {
    std::size_t for_a_file = 65'536;
    std::size_t in_all = 262'144;
    std::size_t assured = 8192;  ///< A user may have so many, however many the others have.
  };
  using Shared = std::shared_ptr<FileImage>;

  PendingFiles() = default;
  explicit PendingFiles(const Bounds& bounds) : bounds_(bounds) {}

  /// The frames to store for now.
  std::vector<Frame> add(const Shared& image, std::span<const std::uint64_t> offsets, FrameWriter& writer);
  /// Takes over what an earlier sampler stored.
  void resume(const Shared& image, const PendingModule& stored);
  [[nodiscard]] bool holds(FileImage& image);
  /// Starts to look up the offsets of the files that have been read. Returns those that must be read again.
  /// The lookups keep the images' `owner` alive, since they may outlast the sampler.
  std::vector<Shared> advance(const std::shared_ptr<FileImages>& owner);
  /// Appends the late frames that are ready.
  void collect(FrameWriter& writer, std::vector<LateFrame>& late_frames);

  [[nodiscard]] bool empty();
  /// Whether the names that wait to be collected hold up the looking up of more.
  [[nodiscard]] bool needs_collecting();
  /// The images whose offsets have not been looked up, and since when they have waited.
  [[nodiscard]] std::vector<std::pair<Shared, Nanos>> waiting();
  void stop() { lookups_.stop(); }

 private:
  struct Entry {
    Shared image;
    Module module;
    Nanos since = 0;
    std::uint32_t user = 0;
    std::set<std::uint64_t> offsets;
    bool looking_up = false;
    unsigned attempts = 0;
    Nanos retry_after = 0;
  };
  struct Found {
    Shared image;
    Module pending;
    std::vector<std::uint64_t> offsets;
    FileImage::Answer answer;
  };
  // These three are called with the mutex held.
  [[nodiscard]] bool has_room_for_names(std::uint32_t user) const;
  bool admit(Entry& entry, std::uint64_t offset);
  void remove(Entry& entry, std::uint64_t offset);
  void look_up(const FileImage* key);

  const Bounds bounds_{};
  FairQueue lookups_;
  std::mutex mutex_;  ///< It may be held while an image takes its owner's, and not the other way round.
  std::map<const FileImage*, Entry> entries_;
  std::map<std::uint32_t, std::size_t> offsets_by_user_;
  std::size_t offsets_ = 0;
  std::vector<Found> found_;
  std::map<std::uint32_t, std::size_t> found_bytes_by_user_;
};

}  // namespace pmc::collect
