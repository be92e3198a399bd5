// SPDX-License-Identifier: GPL-2.0-or-later
// Splits call frame information (.eh_frame, .debug_frame) into its entries. Unwind tables are compiled
// from them, and naming takes the bounds of functions from them. libdw's reader needs a whole section in
// memory, which naming cannot afford.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "code/unwind/machine.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::unwind {

/// A common information entry: what the frame programs of many functions share.
struct Cie {
  std::span<const uint8_t> program;
  uint64_t code_factor = 1;
  int64_t data_factor = 1;
  uint64_t return_column = 0;
  uint8_t address_encoding = 0;
  bool has_augmentation_size = false;
  bool is_signal_frame = false;
  Machine machine = kThisMachine;
};

struct CfiSection {
  symbols::Bytes bytes;
  uint64_t address = 0;  ///< Where it is loaded.
  bool is_eh_frame = true;
  bool wide = true;           ///< Addresses have 64 bits.
  bool size_is_known = true;  ///< If not, a zero somewhere among the bytes ends it.
};

/// Both are empty if the file has no such section, and throw BadFile.
CfiSection eh_frame_of(const symbols::ElfFile& file);
CfiSection debug_frame_of(const symbols::ElfFile& file);

class CfiReader {
 public:
  /// A frame description entry, as it stands in the section.
  struct Entry {
    const Cie* cie = nullptr;  ///< It lives as long as the reader.
    uint64_t address = 0;
    uint64_t size = 0;
    uint64_t program_offset = 0;
    uint64_t program_size = 0;
  };

  /// Each Cie starts as a copy of `defaults`.
  explicit CfiReader(const CfiSection& section, const Cie& defaults = {})
      : section_(section), buffer_(section.bytes), defaults_(defaults) {}

  /// Skips entries that are damaged or describe discarded code. Throws Error if there are too many.
  std::optional<Entry> next();
  /// It is valid until the next call.
  ByteSpan program_of(const Entry& entry) { return buffer_.read(entry.program_offset, entry.program_size); }

 private:
  struct Record;

  std::optional<Record> record_at(uint64_t offset);
  const Cie* cie_at(uint64_t offset);

  CfiSection section_;
  symbols::ReadBuffer buffer_;
  Cie defaults_;
  uint64_t position_ = 0;
  size_t records_ = 0;
  std::map<uint64_t, std::optional<Cie>> cies_;
  std::deque<std::string> cie_bytes_;  ///< Their programs point into these.
};

}  // namespace pmc::unwind
