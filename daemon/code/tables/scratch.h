// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "code/tables/bytes.h"

namespace pmc::symbols {

inline constexpr const char* kNoRoomForScratch = "is too large to read without room for temporary files";

/// Collects bytes that are seldom read again, such as all the names in a large program. A few stay
/// in memory. More go to a nameless temporary file, or stay in memory if none can be written.
class Scratch {
 public:
  /// Throws BadFile beyond 1 GiB, or beyond 32 MiB without a file.
  void append(std::string_view bytes);
  void append(const Bytes& bytes);
  [[nodiscard]] std::uint64_t size() const { return written_ + pending_.size(); }
  /// What has been appended until now.
  Bytes so_far();
  Bytes finish() &&;

 private:
  void spill();

  os::Fd file_;
  bool memory_only_ = false;
  std::uint64_t written_ = 0;
  std::string pending_;
};

}  // namespace pmc::symbols
