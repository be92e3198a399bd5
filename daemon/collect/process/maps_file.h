// SPDX-License-Identifier: GPL-2.0-or-later
// A process's `maps` file, which its user can make hundreds of megabytes long.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/model/record.h"
#include "base/os/fd.h"

namespace pmc::process {

inline constexpr std::uint64_t kHugePage = 2U << 20U;

/// Finds the executable mappings in the text of a `maps` file, a few whole lines at a time.
///
/// Huge pages of anonymous memory that fill a hole in a file's mappings are a copy of its code. Such a
/// mapping is given as the file's, with the line that follows it.
class MapsParser {
 public:
  std::vector<Mapping> parse(std::string_view text);
  /// What it has held back, at the end.
  std::optional<Mapping> finish() { return std::exchange(held_, std::nullopt); }

 private:
  void release_held(const Mapping& next, bool next_is_code, std::vector<Mapping>& mappings);

  Mapping last_file_;
  bool last_file_is_code_ = false;
  std::optional<Mapping> held_;
};

/// Reads one piece by piece. Reading can wait on the process's locks.
class MapsFile {
 public:
  explicit MapsFile(std::uint32_t task);

  /// The executable mappings in the next few lines, which may be none; nothing at the end.
  std::optional<std::vector<Mapping>> read();
  [[nodiscard]] std::size_t bytes_read() const { return bytes_read_; }

 private:
  os::Fd file_;
  MapsParser parser_;
  std::string partial_line_;
  std::size_t bytes_read_ = 0;
};

}  // namespace pmc::process
