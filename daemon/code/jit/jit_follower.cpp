// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_follower.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/os/clock.h"
#include "base/os/kept_file.h"

namespace pmc::code {

void JitFollower::follow(os::Fd file, Nanos absent) {
  looked_ = absent;
  file_ = os::keep_open(std::move(file));
  is_new_ = true;
}

/// Bytes that cannot be read count as zeros.
JitFollower::Extent JitFollower::extent_at(std::uint64_t size) const {
  constexpr std::uint64_t kEnd = 256;
  if (size == 0) return {};
  std::array<char, 2 * kEnd> ends{};
  const std::uint64_t length = std::min(size, kEnd);
  if (pread(file_->get(), ends.data(), length, 0) > 0)
    std::ignore = pread(file_->get(), &ends[kEnd], length, static_cast<off_t>(size - length));
  return {size, std::hash<std::string_view>()({ends.data(), ends.size()})};
}

bool JitFollower::grew_from(const Extent& earlier) const {
  return earlier.size == 0 || (file_ && extent_at(earlier.size) == earlier);
}

bool JitFollower::has_newline_at(std::uint64_t offset) const {
  char byte = 0;
  return pread(file_->get(), &byte, 1, static_cast<off_t>(offset)) == 1 && byte == '\n';
}

bool JitFollower::has_rested() const {
  return os::wall_now() - changed_ > kSecond;
}

std::optional<JitFollower::Change> JitFollower::look(bool is_finished) {
  constexpr std::uint64_t kBufferBytes = 4096;  // A writer's buffer ends anywhere in a line.
  const Nanos before = std::exchange(looked_, os::monotonic_now());
  struct stat status {};
  if (!file_ || fstat(file_->get(), &status) != 0) return std::nullopt;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const Nanos changed = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  const bool unchanged = std::exchange(changed_, changed) == changed && size == extent_.size && !is_new_;
  const bool checks_end = is_finished && !(unchanged && std::exchange(end_is_checked_, true));
  if (!unchanged) end_is_checked_ = is_finished;
  const bool adds_newline = checks_end && size % kBufferBytes != 0 && !has_newline_at(size - 1);
  if (unchanged && !adds_newline) return std::nullopt;
  const bool line_went_on = std::exchange(has_added_newline_, adds_newline) && !has_newline_at(extent_.size);
  // The new extent is taken first, so that a rewrite between the two readings is seen.
  const Extent extent = extent_at(size);
  const bool rewritten =
      std::exchange(is_new_, false) || line_went_on || size < extent_.size || !grew_from(extent_);
  extent_ = extent;
  const Nanos latest = std::clamp(os::written_by(status.st_ctim), before, os::monotonic_now());
  if (!unchanged) written_ = {before, latest};
  return Change{rewritten, size + (adds_newline ? 1 : 0), written_};
}

}  // namespace pmc::code
