// SPDX-License-Identifier: GPL-2.0-or-later
// Anyone can make a program with any debug data.
#include <cstdlib>

#include "symbolizer/lines/file_table.h"
#include "symbolizer/lines/line_rows.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view bytes(data, size);
  const std::vector<pmc::lines::FileEntry> files = pmc::lines::read_file_table({bytes, bytes, bytes}, 0);
  if (files.size() > size) abort();
  for (const pmc::lines::FileEntry& file : files) {
    if (!file.md5.empty() && file.md5.size() != 16) abort();
    for (const std::string_view text : {file.folder, file.name, file.md5}) {
      if (bytes.find(text) == std::string_view::npos) abort();
    }
  }
  const pmc::lines::LineRows rows(bytes, 0, [](std::uint64_t address) { return address != 1; });
  for (std::uint64_t address = 0; address < 0x2000; address += 0x11) {
    if (const auto* row = rows.at(address); row != nullptr && row->address > address) abort();
  }
  return 0;
}
