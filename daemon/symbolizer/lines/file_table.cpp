// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/file_table.h"

#include <dwarf.h>

#include <utility>

#include "base/byte_cursor.h"

namespace pmc::lines {
namespace {

class HeaderReader {
 public:
  HeaderReader(const LineSections& sections, std::uint64_t offset)
      : sections_(sections), fields_(sections.line) {
    fields_.take_bytes(offset);
    std::uint64_t length = fields_.take<std::uint32_t>();
    long_form_ = length == UINT32_MAX;
    if (long_form_) length = fields_.take<std::uint64_t>();
    fields_ = ByteCursor(fields_.take_bytes(length));
  }

  std::vector<FileEntry> files() {
    const std::uint64_t version = fields_.take<std::uint16_t>();
    if (version < 2 || version > 5) return {};
    if (version == 5) fields_.take_bytes(2);  // The sizes of an address and of a segment selector.
    fields_ = ByteCursor(fields_.take_bytes(fields_.take_word(long_form_)));
    fields_.take_bytes(version >= 4 ? 5 : 4);     // How rows are encoded.
    fields_.take_bytes(fields_.take_byte() - 1);  // The lengths of the standard opcodes.
    std::vector<FileEntry> files = version == 5 ? described_entries(described_entries({})) : plain_entries();
    if (!fields_.ok()) files.clear();
    return files;
  }

 private:
  struct Value {
    std::uint64_t number = 0;
    std::string_view text;
  };

  std::string_view text() {
    if (fields_.at_end()) fields_.fail();
    return fields_.take_c_string();
  }

  std::string_view text_in(std::string_view section) {
    const std::uint64_t start = fields_.take_word(long_form_);
    const std::size_t end = section.find('\0', start);
    if (end != std::string_view::npos) return section.substr(start, end - start);
    fields_.fail();
    return {};
  }

  Value value(std::uint64_t form) {
    switch (form) {
      case DW_FORM_string:
        return {0, text()};
      case DW_FORM_line_strp:
        return {0, text_in(sections_.line_str)};
      case DW_FORM_strp:
        return {0, text_in(sections_.str)};
      case DW_FORM_udata:
        return {fields_.take_uleb()};
      case DW_FORM_data1:
        return {fields_.take_byte()};
      case DW_FORM_data2:
        return {fields_.take<std::uint16_t>()};
      case DW_FORM_data4:
        return {fields_.take<std::uint32_t>()};
      case DW_FORM_data8:
        return {fields_.take<std::uint64_t>()};
      case DW_FORM_data16:
        return {0, fields_.take_text(16)};
      case DW_FORM_block:
        return {0, fields_.take_text(fields_.take_uleb())};
      default:
        fields_.fail();
        return {};
    }
  }

  /// DWARF 5 lists folders and files alike: first what each entry holds, and then the entries.
  std::vector<FileEntry> described_entries(const std::vector<FileEntry>& folders) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> formats(fields_.take_byte());
    for (auto& [content, form] : formats) {
      content = fields_.take_uleb();
      form = fields_.take_uleb();
    }
    std::vector<FileEntry> entries;
    for (std::uint64_t left = fields_.take_uleb(); left > 0 && fields_.ok() && !formats.empty(); --left) {
      FileEntry& entry = entries.emplace_back();
      for (const auto& [content, form] : formats) {
        const auto [index, string] = value(form);
        if (content == DW_LNCT_path) entry.name = string;
        if (content == DW_LNCT_directory_index && index < folders.size()) entry.folder = folders[index].name;
        // Assemblers write zeroes for a file whose checksum they were not told.
        if (content == DW_LNCT_MD5 && form == DW_FORM_data16 &&
            string.find_first_not_of('\0') != std::string_view::npos) {
          entry.md5 = string;
        }
      }
    }
    return entries;
  }

  std::vector<FileEntry> plain_entries() {
    std::vector<std::string_view> folders(1);
    for (std::string_view folder = text(); !folder.empty(); folder = text()) folders.push_back(folder);
    std::vector<FileEntry> entries;
    for (std::string_view name = text(); !name.empty(); name = text()) {
      const std::uint64_t index = fields_.take_uleb();
      entries.push_back({index < folders.size() ? folders[index] : std::string_view(), name});
      fields_.take_uleb();  // Its time,
      fields_.take_uleb();  // and its size.
    }
    return entries;
  }

  const LineSections& sections_;
  ByteCursor fields_;
  bool long_form_ = false;  ///< Offsets have 64 bits.
};

}  // namespace

std::vector<FileEntry> read_file_table(const LineSections& sections, std::uint64_t offset) {
  return HeaderReader(sections, offset).files();
}

}  // namespace pmc::lines
