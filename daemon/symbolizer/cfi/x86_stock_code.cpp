// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include <algorithm>
#include <array>

#include "symbolizer/cfi/frame_state.h"
#include "symbolizer/cfi/stock_code.h"

namespace pmc::unwind {
namespace {

constexpr uint8_t kReturnColumn = 16;
constexpr std::array<uint8_t, 5> kJustCalled{DW_CFA_def_cfa, PMCS_X86_SP, 8, DW_CFA_offset | kReturnColumn,
                                             1};
constexpr Cie kStockCie{
    .program = kJustCalled, .data_factor = -8, .return_column = kReturnColumn, .machine = kX86};

constexpr std::string_view kBranchTarget = "\xf3\x0f\x1e\xfa";  // endbr64
constexpr std::string_view kAlignStack = "\x48\x83\xec\x08";    // sub $8, %rsp
constexpr std::string_view kLeave = "\x48\x83\xc4\x08\xc3";     // add $8, %rsp; ret
constexpr std::string_view kPushGotEntry = "\xff\x35";          // push N(%rip)
constexpr std::array<std::string_view, 3> kEntryOpenings{
    "\x31\xed",      // xor %ebp, %ebp
    "\x48\x31\xed",  // xor %rbp, %rbp
    "\x48\x89\xe7",  // mov %rsp, %rdi
};

/// Enough for the dynamic loader's entry, which also calls the libraries' constructors.
constexpr uint64_t kEntryBytes = 96;
constexpr uint64_t kMaxInitializerBytes = 255;

std::string read_code(const symbols::ElfFile& file, const symbols::FileRange& code, uint64_t limit) {
  return file.bytes().text(code.offset, std::min(code.size, limit));
}

std::string_view after_branch_target(std::string_view code) {
  return code.substr(code.starts_with(kBranchTarget) ? kBranchTarget.size() : 0);
}

}  // namespace

void StockCode::add_x86() {
  add_entry_point();
  for (const char* section : {".init", ".fini"}) add_initializer(section);
  for (const char* section : {".plt", ".plt.sec", ".plt.got", ".iplt"}) add_stubs(section);
}

// The instructions matter, since a library's "entry point" is often just its first function.
void StockCode::add_entry_point() {
  auto code = file_.code_from(file_.entry_point());
  if (!code) return;
  code->size = std::min(code->size, kEntryBytes);
  const std::string bytes = read_code(file_, *code, kEntryBytes);
  const auto opens = [&](std::string_view opening) {
    return after_branch_target(bytes).starts_with(opening);
  };
  if (std::ranges::any_of(kEntryOpenings, opens)) add(*code, kStockCie, {DW_CFA_undefined, kReturnColumn});
}

void StockCode::add_initializer(std::string_view section) {
  const auto code = code_of_section(section);
  if (!code || code->size > kMaxInitializerBytes) return;
  const std::string bytes = read_code(file_, *code, kMaxInitializerBytes);
  const std::string_view body = after_branch_target(bytes);
  if (!body.starts_with(kAlignStack) || !body.ends_with(kLeave)) return;
  const auto opening = static_cast<uint8_t>(bytes.size() - body.size() + kAlignStack.size());
  const auto until_return = static_cast<uint8_t>(bytes.size() - opening - 1);
  add(*code, kStockCie,
      {DW_CFA_advance_loc1, opening, DW_CFA_def_cfa_offset, 16,  //
       DW_CFA_advance_loc1, until_return, DW_CFA_def_cfa_offset, 8});
}

// Stubs only jump, unless they bind lazily. Then each pushes a number and goes to the first, which
// pushes another word.
void StockCode::add_stubs(std::string_view section) {
  const auto code = code_of_section(section);
  if (!code) return;
  const std::string bytes = read_code(file_, *code, 2 * kPltStubBytes);
  if (bytes.size() < 2 * kPltStubBytes || !bytes.starts_with(kPushGotEntry)) return add(*code, kStockCie, {});
  const uint8_t pushed_from =
      bytes.substr(kPltStubBytes).starts_with(kBranchTarget) ? DW_OP_lit9 : DW_OP_lit11;
  // clang-format off
  add(*code, kStockCie,
             {DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc | 6,
              DW_CFA_def_cfa_offset, 24, DW_CFA_advance_loc | 10,
              DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,
              pushed_from, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus});
  // clang-format on
}

}  // namespace pmc::unwind
