// SPDX-License-Identifier: GPL-2.0-or-later
// An ELF file's DWARF, through libdw: opening it, and finding entries and their attributes.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbolizer/elf/debug_files.h"
#include "symbolizer/elf/libelf.h"

namespace pmc::lines {

bool has_dwarf(const symbols::ElfFile& file);

class DwarfFile {
 public:
  /// Throws symbols::BadFile.
  explicit DwarfFile(const symbols::ElfFile& file);
  DwarfFile(DwarfFile&&) = delete;

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }
  /// Finds the file of what dwz has made several programs share. libdw would, but not unpack zstd.
  void open_shared_part(const std::string& own_path, const symbols::FileSource& source);

 private:
  std::unique_ptr<DwarfFile> shared_part_;
  symbols::ElfHandle elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

// Both also look in the entry that this one is an instance or the definition of.

/// Empty if it is missing. It lasts as long as the file is open.
inline std::string_view text_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
  return text == nullptr ? "" : text;
}

inline std::optional<Dwarf_Word> number_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

/// Entries that nest deeper are taken for damage.
inline constexpr int kDeepestEntry = 256;

/// Finds the DWARF entry whose code holds an address.
class EntryIndex {
 public:
  /// Linkers leave what they discard at 0, at 1, or at its offset in its own section.
  template <typename IsCode>
  void add(Dwarf_Die entry, const IsCode& is_code) {
    Dwarf_Addr base = 0;
    Span span{0, 0, entry};
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &span.start, &span.end)) > 0;) {
      if (span.start < span.end && is_code(span.start)) spans_.push_back(span);
    }
  }

  /// Of entries that claim the same code, as copies of an inline function do, the linker kept the first.
  void sort() {
    std::ranges::stable_sort(spans_, {}, &Span::start);
    const auto same_start = [](const Span& a, const Span& b) { return a.start == b.start; };
    spans_.erase(std::unique(spans_.begin(), spans_.end(), same_start), spans_.end());
  }

  Dwarf_Die* find(Dwarf_Addr address) {
    const auto after = std::ranges::upper_bound(spans_, address, {}, &Span::start);
    return after == spans_.begin() || address >= (after - 1)->end ? nullptr : &(after - 1)->entry;
  }

 private:
  struct Span {
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    Dwarf_Die entry{};
  };
  std::vector<Span> spans_;
};

}  // namespace pmc::lines
