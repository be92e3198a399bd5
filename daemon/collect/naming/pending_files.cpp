// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/pending_files.h"

#include <algorithm>

#include "base/os/clock.h"

namespace pmc::collect {
namespace {

/// A file that has been read may still give no answer, as when its names were just dropped to make room.
constexpr unsigned kMostLookupAttempts = 3;
constexpr Nanos kLookUpAgainAfter = kSecond;
constexpr std::ptrdiff_t kOffsetsInALookup = 256;
/// For each user, between two windows.
constexpr std::size_t kMostFoundBytes = 2U << 20U;

}  // namespace

bool PendingFiles::has_room_for_names(std::uint32_t user) const {
  const auto bytes = found_bytes_by_user_.find(user);
  return bytes == found_bytes_by_user_.end() || bytes->second < kMostFoundBytes;
}

bool PendingFiles::admit(Entry& entry, std::uint64_t offset) {
  if (entry.offsets.contains(offset)) return true;
  std::size_t& of_user = offsets_by_user_[entry.user];
  const bool full = offsets_ >= bounds_.in_all && of_user >= bounds_.assured;
  if (offset != 0 && (full || entry.offsets.size() >= bounds_.for_a_file)) return false;
  entry.offsets.insert(offset);
  ++of_user;
  ++offsets_;
  return true;
}

void PendingFiles::remove(Entry& entry, std::uint64_t offset) {
  entry.offsets.erase(offset);
  --offsets_;
  if (--offsets_by_user_[entry.user] == 0) offsets_by_user_.erase(entry.user);
}

std::vector<Frame> PendingFiles::add(const Shared& image, std::span<const std::uint64_t> offsets,
                                     FrameWriter& writer) {
  const std::lock_guard lock(mutex_);
  // While a mapping's own image is still being opened, only that image knows that the file is coming.
  const Shared current = image->current();
  const Shared& source = current->progress() == FileImage::Progress::failed ? image : current;
  const auto [found, added] = entries_.try_emplace(source.get());
  Entry& entry = found->second;
  if (added) entry = {source, source->pending_module(), os::monotonic_now(), source->user()};

  const std::uint32_t module = writer.add(entry.module);
  std::vector<Frame> frames;
  frames.reserve(offsets.size());
  for (std::uint64_t offset : offsets) {
    if (!admit(entry, offset)) admit(entry, offset = 0);
    frames.push_back(writer.frame(module, bare_offset(offset, entry.module.name), offset));
  }
  return frames;
}

void PendingFiles::resume(const Shared& image, const PendingModule& stored) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[image.get()] = {image, stored.module, os::monotonic_now(), image->user()};
  entry.offsets.insert(stored.offsets.begin(), stored.offsets.end());
  offsets_by_user_[entry.user] += entry.offsets.size();
  offsets_ += entry.offsets.size();
}

bool PendingFiles::holds(FileImage& image) {
  const std::lock_guard lock(mutex_);
  return entries_.contains(&image) || entries_.contains(image.current().get());
}

std::vector<PendingFiles::Shared> PendingFiles::advance(const std::shared_ptr<FileImages>& owner) {
  lookups_.supervise();
  std::vector<Shared> evicted;
  const Nanos now = os::monotonic_now();
  const std::lock_guard lock(mutex_);
  for (auto& [key, entry] : entries_) {
    if (entry.looking_up || now < entry.retry_after || !has_room_for_names(entry.user)) continue;
    const FileImage::Progress progress = entry.image->progress();
    if (progress == FileImage::Progress::evicted) {
      evicted.push_back(entry.image);
    } else if (progress != FileImage::Progress::coming) {
      entry.looking_up = true;
      lookups_.post(entry.user, 0, [self = shared_from_this(), owner, image = key] { self->look_up(image); });
    }
  }
  return evicted;
}

void PendingFiles::look_up(const FileImage* key) {
  std::unique_lock lock(mutex_);
  Entry& entry = entries_.at(key);
  const Shared image = entry.image->current();
  const std::vector<std::uint64_t> offsets(entry.offsets.begin(), entry.offsets.end());
  const bool last_attempt =
      ++entry.attempts >= kMostLookupAttempts || image->progress() == FileImage::Progress::failed;
  bool answered = true;
  for (auto first = offsets.begin(); first != offsets.end() && has_room_for_names(entry.user);) {
    const auto last = first + std::min(kOffsetsInALookup, offsets.end() - first);
    Found found{image, entry.module, {std::exchange(first, last), last}};
    lock.unlock();
    found.answer = image->look_up(found.offsets, code::Wait::until_done);
    lock.lock();
    answered = last_attempt || std::ranges::count(found.answer.names.indices, code::Names::kAbsent) == 0;
    if (!answered) break;
    for (const std::uint64_t offset : found.offsets) remove(entry, offset);
    for (const Function& function : found.answer.names.functions)
      found_bytes_by_user_[entry.user] += sizeof function + function.name.size();
    found_.push_back(std::move(found));
  }
  entry.looking_up = false;
  if (answered) entry.attempts = 0;
  if (!answered) entry.retry_after = os::monotonic_now() + kLookUpAgainAfter;
  if (entry.offsets.empty()) entries_.erase(key);
}

void PendingFiles::collect(FrameWriter& writer, std::vector<LateFrame>& late_frames) {
  std::unique_lock lock(mutex_);
  const std::vector<Found> ready = std::exchange(found_, {});
  found_bytes_by_user_.clear();
  lock.unlock();
  for (const auto& [image, pending, offsets, answer] : ready) {
    const std::uint32_t module = writer.add(pending);
    for (std::size_t i = 0; i < offsets.size(); ++i)
      late_frames.push_back({module, image->frame_of(offsets[i], answer, i, writer)});
  }
}

bool PendingFiles::empty() {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

bool PendingFiles::needs_collecting() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(found_bytes_by_user_,
                             [](const auto& user) { return user.second >= kMostFoundBytes; });
}

std::vector<std::pair<PendingFiles::Shared, Nanos>> PendingFiles::waiting() {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<Shared, Nanos>> images;
  images.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) images.emplace_back(entry.image->current(), entry.since);
  return images;
}

}  // namespace pmc::collect
