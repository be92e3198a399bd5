// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/go_table.h"

#include <elf.h>

#include <algorithm>
#include <array>

#include "code/tables/symbol_table.h"

namespace pmc::symbols {
namespace {

constexpr std::uint32_t kGo12Magic = 0xfffffffb;
constexpr std::uint32_t kGo116Magic = 0xfffffffa;
constexpr std::uint32_t kGo118Magic = 0xfffffff0;
constexpr std::uint32_t kGo120Magic = 0xfffffff1;
constexpr std::uint64_t kGoHeadBytes = 8;
constexpr std::uint64_t kMostSearched = 512U << 20U;
constexpr const char* kMalformedGoTable = "has a malformed Go function table";

bool begins_go_table(std::string_view bytes, bool wide) {
  ByteCursor head(bytes);
  const auto magic = head.take<std::uint32_t>();
  const auto [zero, other_zero, instruction_bytes, word_bytes] = head.take<std::array<std::uint8_t, 4>>();
  return (magic == kGo12Magic || magic == kGo116Magic || magic == kGo118Magic || magic == kGo120Magic) &&
         zero == 0 && other_zero == 0 && (instruction_bytes == 1 || instruction_bytes == 4) &&
         word_bytes == (wide ? 8 : 4);
}

/// The C linker merges the table's section into another, so there it is searched for.
std::vector<std::uint64_t> places_of_go_table(const ElfFile& file) {
  constexpr std::size_t kMostPlaces = 8;
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    const Section* section = file.section(name);
    if (section != nullptr && section->size > kGoHeadBytes) return {section->address};
  }
  const Section* merged = file.section(".data.rel.ro");
  if (merged == nullptr ||
      (file.section(".note.go.buildid") == nullptr && file.section(".noptrdata") == nullptr))
    return {};
  std::vector<std::uint64_t> places;
  std::uint64_t address = merged->address;
  file.bytes()
      .slice(merged->offset, std::min(merged->size, kMostSearched))
      .each_piece([&](std::string_view piece) {
        for (std::size_t at = 0; at < piece.size() && places.size() < kMostPlaces; at += kGoHeadBytes) {
          if (begins_go_table(piece.substr(at), file.wide())) places.push_back(address + at);
        }
        address += piece.size();
      });
  return places;
}

}  // namespace

std::optional<GoTable> GoTable::of(const ElfFile& file) {
  for (const std::uint64_t address : places_of_go_table(file)) {
    const Bytes bytes = file.loaded_at(address);
    if (bytes.size() < kGoHeadBytes || !begins_go_table(bytes.text(0, kGoHeadBytes), file.wide())) continue;
    GoTable table(file, address);
    if (table.count_ > 0 && file.code_from(table.entry_at(0))) return table;
  }
  return std::nullopt;
}

GoTable::GoTable(const ElfFile& file, std::uint64_t address)
    : words_(file),
      address_(address),
      table_(file.loaded_at(address)),
      magic_(table_.get<std::uint32_t>(0)),
      field_bytes_(magic_ <= kGo120Magic ? 4 : words_.bytes()),
      instruction_bytes_(table_.get<std::uint8_t>(6)),
      index_(table_),
      details_(table_),
      values_(table_) {
  const auto word = [&](std::uint64_t number) {
    return ByteCursor(index_.read(kGoHeadBytes + number * words_.bytes(), words_.bytes()))
        .take_word(file.wide());
  };
  count_ = word(0);
  if (count_ > kMostFunctions) throw BadFile(kTooManyFunctions);
  if (magic_ == kGo12Magic) {
    index_at_ = kGoHeadBytes + words_.bytes();
    names_ = table_;
  } else {
    // After the numbers of functions and files, and from 1.18 the code's start, come the parts' offsets:
    // names, units, files, values and functions.
    const std::uint64_t parts = magic_ == kGo116Magic ? 2 : 3;
    names_ = table_.slice(word(parts), word(parts + 1) - word(parts));
    values_at_ = word(parts + 3);
    index_at_ = details_at_ = word(parts + 4);
    if (magic_ != kGo116Magic) text_start_ = find_text_start(file);
    if (magic_ != kGo116Magic && text_start_ == 0) count_ = 0;  // A guess could shift every name.
  }
  name_bytes_ = ReadBuffer(names_);
}

// From Go 1.26 only the runtime's description of the module says. That begins with pointers to the table
// and to its names.
std::uint64_t GoTable::find_text_start(const ElfFile& file) {
  constexpr std::uint64_t kTextStartField = 22;
  const std::uint64_t word = words_.bytes();
  if (const std::uint64_t start = words_.at(address_ + kGoHeadBytes + 2 * word)) return start;
  for (const char* name : {".go.module", ".noptrdata"}) {
    const Section* section = file.section(name);
    const std::uint64_t size = section != nullptr ? std::min(section->size, kMostSearched / 8) : 0;
    for (std::uint64_t at = 0; at + (kTextStartField + 1) * word <= size; at += word) {
      const std::uint64_t place = section->address + at;
      if (words_.at(place) == address_ &&
          words_.at(place + word) - address_ == names_.start() - table_.start())
        return words_.at(place + kTextStartField * word);
    }
  }
  return 0;
}

std::uint64_t GoTable::entry_at(std::uint64_t index) {
  const std::uint64_t offset = index_at_ + 2 * field_bytes_ * index;
  return magic_ <= kGo120Magic ? text_start_ + index_.get<std::uint32_t>(offset)
                               : words_.at(address_ + offset);
}

GoTable::Function GoTable::at(std::uint64_t index) {
  const std::uint64_t entry = entry_at(index);
  const std::uint64_t next = entry_at(index + 1);
  const std::uint64_t details =
      ByteCursor(index_.read(index_at_ + field_bytes_ * (2 * index + 1), field_bytes_))
          .take_word(field_bytes_ == 8);
  const auto [name, arguments, unused, frame_sizes] =
      details_.get<std::array<std::uint32_t, 4>>(details_at_ + details + field_bytes_);
  if (next < entry || name >= names_.size()) throw BadFile(kMalformedGoTable);
  return {entry, next - entry, name, frame_sizes};
}

std::string_view GoTable::name_of(const Function& function) {
  constexpr std::uint64_t kLongest = 256;
  return ByteCursor(name_bytes_.read(function.name, std::min(kLongest, names_.size() - function.name)))
      .take_c_string();
}

// Pairs of variable-length numbers: a change of the value, with its sign in the lowest bit, and the number of
// instructions for which the value holds.
void GoTable::each_frame_size(const Function& function,
                              const std::function<void(std::uint64_t, std::uint64_t, std::int32_t)>& use) {
  constexpr std::uint64_t kLongestPair = 10;
  if (function.frame_sizes == 0) return;
  std::uint32_t size = UINT32_MAX;
  for (std::uint64_t at = values_at_ + function.frame_sizes, begin = 0; begin < function.size;) {
    const std::uint64_t room = std::min(kLongestPair, table_.size() - std::min(at, table_.size()));
    ByteCursor pair(values_.read(at, room));
    const auto change = static_cast<std::uint32_t>(pair.take_uleb());
    if (change == 0 && begin > 0) return;
    const std::uint64_t length =
        static_cast<std::uint32_t>(pair.take_uleb()) * std::uint64_t{instruction_bytes_};
    if (!pair.ok() || length == 0) return;
    size += (change & 1U) != 0 ? ~(change >> 1U) : change >> 1U;
    use(begin, std::min(begin + length, function.size), static_cast<std::int32_t>(size));
    begin += length;
    at += room - pair.left();
  }
}

}  // namespace pmc::symbols
