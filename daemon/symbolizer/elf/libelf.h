// SPDX-License-Identifier: GPL-2.0-or-later
// Handles of libelf, for whole files and for pieces of their tables.
#pragma once

#include <gelf.h>

#include <functional>
#include <memory>
#include <vector>

#include "code/tables/bytes.h"

namespace pmc::symbols {

/// libelf keeps whatever it has read until the handle is closed. All members throw BadFile.
class ElfHandle {
 public:
  /// Opens whatever the kernel would run, though libelf asks more of a header than the kernel does.
  explicit ElfHandle(const Bytes& file);

  [[nodiscard]] Elf* get() const { return elf_.get(); }
  /// The header counted its sections in a way that no program needs, so they were left out.
  [[nodiscard]] bool sections_refused() const { return sections_refused_; }

  /// Replaces a compressed section by its contents, if those have at most `most` bytes and at most
  /// `most_ratio` times the size that they take in the file.
  Elf_Data* unpack(std::size_t section, std::uint64_t most, std::uint64_t most_ratio);

 private:
  void open_repaired(const std::string& header);

  // The handle reads from those before it.
  Bytes file_;
  std::shared_ptr<char> image_;
  std::vector<std::unique_ptr<std::string>> unpacked_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  bool sections_refused_ = false;
};

/// Shows a table of entries of one type to `use`, a piece at a time, with the number of entries in the
/// piece. Holes in a sparse file are passed over.
///
/// elf_getdata() and elf_strptr() would hold whole sections. For two million symbols with names of 17 bytes
/// that measures 82 MiB, whether the file is read or mapped, and 64 MiB must do for all processes together.
void each_table_piece(const Bytes& table, bool wide, Elf_Type type,
                      const std::function<void(Elf_Data*, int count)>& use);

/// The size of such an entry in a file.
std::size_t entry_size(bool wide, Elf_Type type);

}  // namespace pmc::symbols
