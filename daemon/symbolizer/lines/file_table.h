// SPDX-License-Identifier: GPL-2.0-or-later
// The list of source files at the head of a line table. libdw gives it only after decoding all of the
// table's rows, and without the checksums.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace pmc::lines {

struct LineSections {
  std::string_view line;      ///< .debug_line
  std::string_view line_str;  ///< .debug_line_str
  std::string_view str;       ///< .debug_str
};

/// It points into the sections.
struct FileEntry {
  std::string_view folder;  ///< It may be empty, or relative to the compiler's.
  std::string_view name;
  std::string_view md5;  ///< 16 bytes, or none.
};

/// Of the little-endian table at `offset`, in DWARF 2 to 5. Empty if it is damaged.
std::vector<FileEntry> read_file_table(const LineSections& sections, std::uint64_t offset);

}  // namespace pmc::lines
