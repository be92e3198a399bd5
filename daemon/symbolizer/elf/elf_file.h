// SPDX-License-Identifier: GPL-2.0-or-later
// The headers of an ELF file, as libelf reads them, and where its contents lie.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "code/tables/bytes.h"
#include "code/tables/layout.h"

namespace pmc::symbols {

/// A part of a file.
struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct Section {
  std::string name;
  std::uint32_t type = 0;
  std::uint32_t link = 0;
  std::uint64_t flags = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;

  [[nodiscard]] bool compressed() const;
};

struct DebugLink {
  std::string name;  ///< Empty if there is no link.
  std::uint32_t checksum = 0;
};

class ElfHandle;

/// A little-endian file of either width. All members may throw BadFile.
class ElfFile {
 public:
  /// Section headers that are damaged count as absent, since the program runs without them.
  explicit ElfFile(Bytes bytes);
  static bool has_magic(const Bytes& bytes);

  [[nodiscard]] const Bytes& bytes() const { return bytes_; }
  [[nodiscard]] bool wide() const { return wide_; }
  [[nodiscard]] unsigned machine() const { return machine_; }
  [[nodiscard]] std::uint64_t entry_point() const { return entry_point_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] bool sections_damaged() const { return sections_damaged_; }
  [[nodiscard]] Layout layout() const { return Layout(segments_); }

  /// Null unless such a section has contents in this file.
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] const Section* section_of_type(std::uint32_t type) const;
  /// Of one of sections(). If it is compressed, it is unpacked in memory, to at most 16 MiB.
  [[nodiscard]] Bytes contents(const Section& section) const;
  /// What is loaded from `address` to the end of its segment; empty if nothing is.
  [[nodiscard]] Bytes loaded_at(std::uint64_t address) const;
  /// Likewise, if that segment is executable.
  [[nodiscard]] std::optional<FileRange> code_from(std::uint64_t address) const;
  /// The value of a tag in the dynamic segment, or 0.
  [[nodiscard]] std::uint64_t dynamic_value(std::uint64_t tag) const;

  [[nodiscard]] DebugLink debug_link() const;
  /// In hexadecimal; empty if it has none.
  [[nodiscard]] std::string build_id() const;

 private:
  void read_segments(const ElfHandle& handle, std::size_t count);
  void read_sections(const ElfHandle& handle);
  void name_sections(const ElfHandle& handle, const std::vector<std::uint32_t>& names);

  Bytes bytes_;
  bool wide_ = true;
  bool sections_damaged_ = false;
  unsigned machine_ = 0;
  std::uint64_t entry_point_ = 0;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
};

/// A copy of this process's vdso. Throws BadFile.
ElfFile own_vdso();

}  // namespace pmc::symbols
