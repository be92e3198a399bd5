// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include <algorithm>
#include <array>

#include "symbolizer/cfi/arm64_tracer.h"
#include "symbolizer/cfi/stock_code.h"

namespace pmc::unwind {
namespace {

constexpr uint64_t kInstructionBytes = 4;
constexpr uint64_t kMaxTracedBytes = 1 << 20;

constexpr uint32_t kClearFp = 0xd280001d;                                 // mov x29, #0
constexpr uint32_t kClearLink = 0xd280001e;                               // mov x30, #0
constexpr std::array<uint32_t, 2> kSignalReturn{0xd2801168, 0xd4000001};  // mov x8, #139; svc #0
constexpr uint64_t kArm64EntryBytes = 64;

/// The interrupted pc needs a column of its own, since the link register is live too.
constexpr uint8_t kInterruptedPcColumn = 32;
constexpr Cie kArm64SignalCie{
    .return_column = kInterruptedPcColumn, .is_signal_frame = true, .machine = kArm64};

/// The kernel's signal frame is a siginfo_t and a ucontext_t, whose sigcontext has the address of the
/// fault and then x0 to x30, sp and pc. Gives a DWARF expression for the address of one of those.
std::array<uint8_t, 3> in_signal_frame(uint8_t column) {
  constexpr unsigned kFirstRegisterAt = 128 + 176 + 8;
  const unsigned offset = kFirstRegisterAt + 8U * column;
  return {DW_OP_breg31, static_cast<uint8_t>(offset | 0x80), static_cast<uint8_t>(offset >> 7)};
}

std::vector<uint8_t> signal_frame_program() {
  const auto sp = in_signal_frame(PMCS_ARM64_SP);
  std::vector<uint8_t> program{DW_CFA_def_cfa_expression, 4, sp[0], sp[1], sp[2], DW_OP_deref};
  for (const uint8_t column : {uint8_t{PMCS_ARM64_FP}, uint8_t{PMCS_ARM64_LINK}, kInterruptedPcColumn}) {
    const auto place = in_signal_frame(column);
    program.insert(program.end(), {DW_CFA_expression, column, 3, place[0], place[1], place[2]});
  }
  return program;
}

std::vector<uint32_t> read_instructions(const symbols::ElfFile& file, const symbols::FileRange& code) {
  std::vector<uint32_t> words(std::min(code.size, kMaxTracedBytes) / kInstructionBytes);
  file.bytes().read(code.offset, words.data(), words.size() * kInstructionBytes);
  return words;
}

}  // namespace

void StockCode::add_arm64(Origin origin) {
  if (auto entry = file_.code_from(file_.entry_point())) {
    entry->size = std::min(entry->size, kArm64EntryBytes);
    const std::vector<uint32_t> words = read_instructions(file_, *entry);
    // They come first, or after a branch target's mark.
    const std::array opening{kClearFp, kClearLink};
    const auto found = std::ranges::search(words, opening);
    if (found && found.begin() - words.begin() <= 1)
      add(*entry, kArm64Cie, {DW_CFA_undefined, PMCS_ARM64_LINK});
  }
  for (const char* section : {".init", ".fini", ".plt", ".iplt"}) {
    if (const auto code = code_of_section(section)) add_traced(*code);
  }
  if (const auto text = origin == Origin::vdso ? code_of_section(".text") : std::nullopt) add_vdso(*text);
}

void StockCode::add_traced(symbols::FileRange code) {
  const std::vector<uint32_t> words = read_instructions(file_, code);
  code.size = words.size() * kInstructionBytes;
  if (!words.empty()) add(code, kArm64Cie, trace_arm64_frames(words));
}

// A walk looks up a return address less 1, so the trampoline's rule starts an instruction early. The
// kernel puts a nop there for that purpose.
void StockCode::add_vdso(const symbols::FileRange& text) {
  const std::vector<uint32_t> words = read_instructions(file_, text);
  const auto found = std::ranges::search(words, kSignalReturn);
  if (!found || found.begin() == words.begin()) return add_traced(text);
  const uint64_t begin = (found.begin() - words.begin() - 1) * kInstructionBytes;
  const uint64_t end = (found.end() - words.begin()) * kInstructionBytes;
  add_traced({.offset = text.offset, .size = begin});
  add({.offset = text.offset + begin, .size = end - begin}, kArm64SignalCie, signal_frame_program());
  add_traced({.offset = text.offset + end, .size = text.size - end});
}

}  // namespace pmc::unwind
