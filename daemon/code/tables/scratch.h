// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "code/tables/bytes.h"

namespace pmc::symbols {

inline constexpr const char* kNoRoomForScratch = "is too large to read without room for temporary files";

/// A nameless file in $TMPDIR, /var/tmp or /tmp. None if none of them can be written.
os::Fd open_scratch_file();

/// Gives the descriptor of a worker's scratch file, or -1. It is called only when there is much to write.
using WorkFile = std::function<int()>;
inline int no_work_file() {
  return -1;
}

/// Collects bytes that are seldom read again, such as all the names in a large program. A few stay
/// in memory. More go to a scratch file, or stay in memory if none can be written.
class Scratch {
 public:
  static constexpr std::uint64_t kMostInMemory = 16U << 20U;
  static constexpr std::uint64_t kMostInFile = 1U << 30U;
  static constexpr std::uint64_t kSpillAbove = 512U << 10U;

  /// It opens a file of its own.
  Scratch() = default;
  /// It appends to the work file, which others may use before and after it.
  explicit Scratch(WorkFile work_file) : work_file_(std::move(work_file)) {}

  void set_spill_above(std::uint64_t size) { spill_above_ = size; }

  /// These throw BadFile beyond kMostInFile, or beyond kMostInMemory without a file.
  void append(std::string_view bytes);
  void append(const Bytes& bytes);
  Bytes finish() &&;

  [[nodiscard]] std::uint64_t size() const { return written_ + pending_.size(); }

 private:
  void spill();
  [[nodiscard]] Bytes written() const;

  WorkFile work_file_;
  os::Fd own_file_;
  int fd_ = -1;
  bool memory_only_ = false;
  std::uint64_t spill_above_ = kSpillAbove;
  std::uint64_t start_ = 0;
  std::uint64_t written_ = 0;
  std::string pending_;
};

template <typename T>
void append_value(Scratch& table, const T& value) {
  table.append(std::string_view(reinterpret_cast<const char*>(&value), sizeof value));
}

}  // namespace pmc::symbols
