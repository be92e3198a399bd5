// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/lines/file_table.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

namespace pmc::lines {
namespace {

/// After a read past the end, or of an unknown form, it has failed and gives only zeroes.
class HeaderReader {
 public:
  HeaderReader(const LineSections& sections, std::uint64_t offset)
      : sections_(sections), rest_(sections.line) {
    bytes(offset);
    std::uint64_t length = number(4);
    if (length == UINT32_MAX) length = number(offset_size_ = 8);
    rest_ = bytes(length);
  }

  std::vector<FileEntry> files() {
    const std::uint64_t version = number(2);
    if (version < 2 || version > 5) return {};
    if (version == 5) bytes(2);  // The sizes of an address and of a segment selector.
    rest_ = bytes(number(offset_size_));
    bytes(version >= 4 ? 5 : 4);  // How rows are encoded.
    bytes(number(1) - 1);         // The lengths of the standard opcodes.
    std::vector<FileEntry> files = version == 5 ? described_entries(described_entries({})) : plain_entries();
    if (failed_) files.clear();
    return files;
  }

 private:
  struct Value {
    std::uint64_t number = 0;
    std::string_view text;
  };

  void fail() {
    failed_ = true;
    rest_ = {};
  }

  std::string_view bytes(std::uint64_t size) {
    if (size > rest_.size()) {
      fail();
      return {};
    }
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    const std::string_view digits = bytes(size);
    for (std::size_t at = digits.size(); at-- > 0;)
      value = value << 8U | static_cast<unsigned char>(digits[at]);
    return value;
  }

  std::uint64_t leb128() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = number(1);
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  std::string_view text() {
    const std::string_view found = bytes(rest_.find('\0'));
    bytes(1);
    return found;
  }

  std::string_view text_in(std::string_view section) {
    const std::uint64_t start = number(offset_size_);
    const std::size_t end = section.find('\0', start);
    if (end != std::string_view::npos) return section.substr(start, end - start);
    fail();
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
        return {leb128()};
      case DW_FORM_data1:
        return {number(1)};
      case DW_FORM_data2:
        return {number(2)};
      case DW_FORM_data4:
        return {number(4)};
      case DW_FORM_data8:
        return {number(8)};
      case DW_FORM_data16:
        return {0, bytes(16)};
      case DW_FORM_block:
        return {0, bytes(leb128())};
      default:
        fail();
        return {};
    }
  }

  /// DWARF 5 lists folders and files alike: first what each entry holds, and then the entries.
  std::vector<FileEntry> described_entries(const std::vector<FileEntry>& folders) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> fields(number(1));
    for (auto& [content, form] : fields) {
      content = leb128();
      form = leb128();
    }
    std::vector<FileEntry> entries;
    for (std::uint64_t left = leb128(); left > 0 && !failed_ && !fields.empty(); --left) {
      FileEntry& entry = entries.emplace_back();
      for (const auto& [content, form] : fields) {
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
      const std::uint64_t index = leb128();
      entries.push_back({index < folders.size() ? folders[index] : std::string_view(), name});
      leb128();  // Its time,
      leb128();  // and its size.
    }
    return entries;
  }

  const LineSections& sections_;
  std::string_view rest_;
  std::size_t offset_size_ = 4;
  bool failed_ = false;
};

}  // namespace

std::vector<FileEntry> read_file_table(const LineSections& sections, std::uint64_t offset) {
  return HeaderReader(sections, offset).files();
}

}  // namespace pmc::lines
