// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/undescribed_code.h"

#include <algorithm>

#include "symbolizer/cfi/call_search.h"
#include "symbolizer/cfi/flow_tracer.h"
#include "symbolizer/cfi/stock_code.h"
#include "symbolizer/symbols/elf_symbols.h"
#include "symbolizer/symbols/plt.h"

namespace pmc::unwind {
namespace {

constexpr uint64_t kMostTracedBytes = 16U << 20U;
constexpr uint64_t kLargestTracedPiece = 1U << 20U;
/// Smaller gaps, which every file has, are not worth reading its symbols again.
constexpr uint64_t kLeastBytesForSymbols = 1024;
constexpr uint64_t kMostSymbolsRead = 1U << 20U;

/// Whether it has only the bytes of which linkers make their padding.
bool is_padding(std::string_view bytes, const Machine& machine) {
  using namespace std::string_view_literals;
  const std::string_view fillers =
      machine.is_arm64() ? "\x00\x1f\x20\x03\xd5\xd4"sv : "\x00\x90\x66\x2e\x0f\x1f\x40\x44\x80\x84\xcc"sv;
  return bytes.find_first_not_of(fillers) == std::string_view::npos;
}

}  // namespace

UndescribedCode::UndescribedCode(const symbols::ElfFile& file, const Machine& machine)
    : file_(file), machine_(machine), bytes_(file.bytes()), ranges_(code_ranges(file)) {
  for (const std::string_view name : symbols::kPltSections) {
    if (const symbols::Section* section = file.section(name)) stub_sections_.push_back(section->offset);
  }
}

const std::vector<uint64_t>& UndescribedCode::entries() {
  if (entries_) return *entries_;
  std::vector<uint64_t>& offsets = entries_.emplace();
  for (const auto read : {symbols::full_symbols, symbols::dynamic_symbols}) {
    try {
      const auto table = read(file_);
      if (!table || table->entries.size() > kMostSymbolsRead * sizeof(Elf64_Sym)) continue;
      table->each([&](const GElf_Sym& symbol) {
        const bool is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
        const auto code = is_function ? file_.code_from(symbol.st_value) : std::nullopt;
        // A function's rarely run part has a symbol too, and begins with that function's frame.
        if (code && code->offset >= done_ &&
            table->strings.c_string(symbol.st_name, 256).find(".cold") == std::string::npos)
          offsets.push_back(code->offset);
      });
    } catch (const symbols::BadFile&) {
      // The code can be traced without them.
    }
  }
  std::ranges::sort(offsets);
  return offsets;
}

void UndescribedCode::add_until(uint64_t end, TableBuilder& table) {
  done_ = std::max(done_, table.covered());
  for (; next_range_ < ranges_.size() && done_ < end; ++next_range_) {
    const auto [offset, size] = ranges_[next_range_];
    add_gap(std::max(done_, offset), std::min(end, offset + size), table);
    if (offset + size > end) break;
  }
  done_ = std::max(done_, end);
}

void UndescribedCode::add_gap(uint64_t begin, uint64_t end, TableBuilder& table) {
  while (begin < end && traced_bytes_ < kMostTracedBytes) {
    uint64_t size = std::min(end - begin, kLargestTracedPiece);
    if (size < end - begin) {
      const auto next = std::ranges::upper_bound(entries(), begin + size);
      if (next != entries().begin() && next[-1] > begin + size / 2) size = next[-1] - begin;
    }
    const std::string_view bytes = ByteCursor(bytes_.read(begin, size)).take_text(size);
    if (size >= kLeastBytesForSymbols || !is_padding(bytes, machine_)) {
      traced_bytes_ += size;
      add_piece(begin, bytes, table);
    }
    begin += size;
  }
}

void UndescribedCode::add_piece(uint64_t begin, std::string_view bytes, TableBuilder& table) {
  TracedCode code{.bytes = {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()},
                  .only_stubs = std::ranges::count(stub_sections_, begin) > 0};
  // x86's stubs push a word and then jump to the first, which pushes another.
  if (code.only_stubs && !machine_.is_arm64() && bytes.starts_with("\xff\x35")) code.first_function = 16;
  if (bytes.size() >= kLeastBytesForSymbols && !code.only_stubs) {
    const auto first = std::ranges::lower_bound(entries(), begin);
    for (const uint64_t entry : std::span(first, std::ranges::lower_bound(entries(), begin + bytes.size())))
      code.entries.push_back(entry - begin);
  }
  const uint64_t program_entry =
      file_.code_from(file_.entry_point()).value_or(symbols::FileRange{UINT64_MAX}).offset;
  std::vector<StockCode> stock = find_stock_code(bytes, program_entry - begin, machine_);
  for (StockCode& each : stock) {
    const auto next = std::ranges::upper_bound(code.entries, each.begin + 4);
    if (next != code.entries.end()) each.end = std::min<uint64_t>(each.end, *next);
  }

  // The table leaves out whatever overlaps an earlier rule.
  auto pending = stock.begin();
  const auto add = [&](uint64_t from, uint64_t to, const pmcs_unwind_rule& rule) {
    for (; pending != stock.end() && pending->begin < to; ++pending) {
      table.add(begin + from, begin + pending->begin, rule);
      table.add(begin + pending->begin, begin + pending->end, pending->rule);
    }
    table.add(begin + from, begin + to, rule);
  };
  (machine_.is_arm64() ? trace_arm64_frames : trace_x86_frames)(code, add);
  add(bytes.size(), bytes.size(), {});
}

}  // namespace pmc::unwind
