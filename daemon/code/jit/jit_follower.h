// SPDX-License-Identifier: GPL-2.0-or-later
// Follows a perf map or a jitdump as it grows or is rewritten, without parsing it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/os/fd.h"
#include "code/jit/jit_growth.h"

namespace pmc::code {

/// Any call but file() and extent() may block on a filesystem.
class JitFollower {
 public:
  /// A file's size, and a hash of the bytes at both its ends.
  struct Extent {
    std::uint64_t size = 0;
    std::uint64_t hash = 0;
    bool operator==(const Extent&) const = default;
  };
  struct Change {
    bool rewritten = false;
    std::uint64_t size = 0;
    symbols::Arrival arrival;
  };

  /// The file came into being after the time `absent`. The next change counts as a rewrite.
  void follow(os::Fd file, Nanos absent);
  void close() { file_.reset(); }

  /// What has happened since the last look. With `is_finished`, the file is a perf map whose writer has ended
  /// or rests. A last line without a newline then counts, as if that were the next byte.
  std::optional<Change> look(bool is_finished = false);
  [[nodiscard]] bool has_rested() const;
  /// Whether the file can have grown from that extent by appending alone.
  [[nodiscard]] bool grew_from(const Extent& earlier) const;

  [[nodiscard]] const std::shared_ptr<const os::Fd>& file() const { return file_; }
  /// As of the last look.
  [[nodiscard]] const Extent& extent() const { return extent_; }

 private:
  [[nodiscard]] Extent extent_at(std::uint64_t size) const;
  [[nodiscard]] bool has_newline_at(std::uint64_t offset) const;

  std::shared_ptr<const os::Fd> file_;
  bool is_new_ = false;
  bool end_is_checked_ = false;
  bool has_added_newline_ = false;
  symbols::Arrival written_;
  Extent extent_;
  Nanos changed_ = 0;  ///< The inode's time.
  Nanos looked_ = 0;
};

}  // namespace pmc::code
