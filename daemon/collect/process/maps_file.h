// SPDX-License-Identifier: GPL-2.0-or-later
// A process's `maps` file, which its user can make hundreds of megabytes long.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/record.h"
#include "base/os/fd.h"

namespace pmc::process {

/// The executable mappings in the text of a `maps` file.
std::vector<Mapping> parse_maps(std::string_view text);

/// Reads one piece by piece. Reading can wait on the process's locks.
class MapsFile {
 public:
  explicit MapsFile(std::uint32_t task);

  /// The executable mappings in the next few lines, which may be none; nothing at the end.
  std::optional<std::vector<Mapping>> read();
  [[nodiscard]] std::size_t bytes_read() const { return bytes_read_; }

 private:
  os::Fd file_;
  std::string partial_line_;
  std::size_t bytes_read_ = 0;
};

}  // namespace pmc::process
