// SPDX-License-Identifier: GPL-2.0-or-later
// Tables for arm64, held to libdw and to what the compiler says of Debian's C library.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <pmcsample/arm64_code.h>

#include <algorithm>
#include <cstdlib>

#include "base/os/fd.h"
#include "code/unwind/link_register.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/cfi/flow_tracer.h"
#include "symbolizer/cfi/frame_program.h"
#include "unit/catch.h"

using namespace pmc::unwind;

namespace {

struct Library {
  pmc::symbols::ElfFile file{
      pmc::symbols::Bytes(pmc::os::Fd(open("/usr/aarch64-linux-gnu/lib/libc.so.6", O_RDONLY | O_CLOEXEC)))};
  Table table = compile(file, nullptr, kArm64).value();
  FrameSection frames;
  std::vector<Fde> functions;

  Library() { frames.list(eh_frame_of(file), {.machine = kArm64}, file, functions); }

  [[nodiscard]] std::vector<uint32_t> code_of(const Fde& function) const {
    std::vector<uint32_t> code(function.size / 4);
    file.bytes().read(function.offset, code.data(), code.size() * 4);
    return code;
  }
};

Table table_of(const std::vector<uint8_t>& program, size_t instructions) {
  static constexpr std::array<uint8_t, 3> kJustCalled{DW_CFA_def_cfa, PMCS_ARM64_SP, 0};
  const Cie cie{.program = kJustCalled,
                .code_factor = 4,
                .data_factor = -1,
                .return_column = PMCS_ARM64_LINK,
                .machine = kArm64};
  TableBuilder builder(kArm64);
  run_frame_program({0, &cie, program.data(), static_cast<uint32_t>(program.size()),
                     static_cast<uint32_t>(4 * instructions)},
                    builder);
  return builder.finish().value();
}

Table traced(const std::vector<uint32_t>& code) {
  TableBuilder builder(kArm64);
  trace_arm64_frames(
      {{reinterpret_cast<const uint8_t*>(code.data()), 4 * code.size()}, {0}},
      [&](uint64_t begin, uint64_t end, const pmcs_unwind_rule& rule) { builder.add(begin, end, rule); });
  return builder.finish().value();
}

const pmcs_unwind_rule& rule_at(const Table& table, uint64_t offset) {
  return *pmcs_unwind_lookup(table.header(), offset);
}

/// Where libdw says that a register is saved, from the frame's address; 0 if it is not on the stack.
int64_t slot_by_libdw(Dwarf_Frame* frame, int column) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  dwarf_frame_register(frame, column, room.data(), &operations, &count);
  return count == 2 && operations[1].atom == DW_OP_plus_uconst ? static_cast<int64_t>(operations[1].number)
                                                               : 0;
}

int64_t slot_of(pmcs_saved saved) {
  return saved.how == PMCS_SAVED_AT_FRAME ? saved.offset : 0;
}

bool agrees_with_libdw(const pmcs_unwind_rule& rule, Dwarf_Frame* frame) {
  Dwarf_Op* address = nullptr;
  size_t count = 0;
  dwarf_frame_cfa(frame, &address, &count);
  return count == 1 && address->number == rule.base &&
         static_cast<int64_t>(address->number2) == rule.offset &&
         slot_by_libdw(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr)) ==
             slot_of(rule.caller_pc) &&
         slot_by_libdw(frame, PMCS_ARM64_FP) == slot_of(rule.caller_fp);
}

}  // namespace

TEST_CASE("arm64 rules are those that libdw reads") {
  const Library library;
  elf_version(EV_CURRENT);
  Elf* elf = elf_begin(library.file.bytes().fd(), ELF_C_READ_MMAP, nullptr);
  Dwarf_CFI* information = dwarf_getcfi_elf(elf);
  size_t compared = 0, in_link = 0, without_rule = 0;
  for (const Fde& function : library.functions) {
    // In this library, code is loaded at its file offset. Large functions are only sampled.
    for (uint64_t at = function.offset;
         at<function.offset + function.size; at += function.size> 256 ? 52 : 4) {
      const pmcs_unwind_rule& rule = rule_at(library.table, at);
      without_rule += rule.kind != PMCS_FRAME_DIRECT;
      if (rule.kind != PMCS_FRAME_DIRECT) continue;
      Dwarf_Frame* frame = nullptr;
      if (dwarf_cfi_addrframe(information, at, &frame) != 0 || !agrees_with_libdw(rule, frame))
        FAIL("at " << std::hex << at);
      std::free(frame);  // NOLINT(cppcoreguidelines-no-malloc)
      compared++;
      in_link += rule.caller_pc.how == PMCS_SAVED_IN_BASE && rule.caller_pc.base == PMCS_ARM64_LINK;
    }
  }
  dwarf_cfi_end(information);
  elf_end(elf);
  CHECK(compared > 50'000);
  CHECK(in_link > 5'000);
  CHECK(without_rule < compared / 500);
}

TEST_CASE("frames traced from instructions are those that the compiler describes") {
  const Library library;
  size_t compared = 0, wrong = 0;
  for (const Fde& function : library.functions) {
    const std::vector<uint32_t> code = library.code_of(function);
    const auto is_indirect_jump = [](uint32_t word) { return (word & 0xfffffc1f) == 0xd61f0000; };
    if (std::ranges::any_of(code, is_indirect_jump)) continue;
    const Table ours = traced(code);
    for (size_t i = 0; i < code.size(); i++) {
      const pmcs_unwind_rule &said = rule_at(library.table, function.offset + 4 * i),
                             &found = rule_at(ours, 4 * i);
      constexpr uint32_t kPadding = 0xd503201f;
      if (said.base != PMCS_ARM64_SP || found.base != said.base || found.kind != PMCS_FRAME_DIRECT ||
          code[i] == kPadding)
        continue;
      compared++;
      // Once an epilogue has loaded the link register, both that and its slot hold the caller.
      const bool reloaded = std::any_of(&code[i - std::min<size_t>(i, 8)], &code[i],
                                        [](uint32_t word) { return (word & 0xffc07fff) == 0xa9407bfd; });
      wrong +=
          said.offset != found.offset || (!reloaded && slot_of(said.caller_pc) != slot_of(found.caller_pc));
    }
  }
  CHECK(compared > 150'000);
  // The rest is where exceptions land, and where the compiler tells of a move some instructions late.
  CHECK(wrong < compared / 100);
}

TEST_CASE("a frame whose stack pointer cannot be followed is unsupported") {
  // stp x29, x30, [sp, #-32]!; sub sp, sp, x0; mov x0, x1; ret
  const Table table = traced({0xa9be7bfd, 0xcb2063ff, 0xaa0103e0, 0xd65f03c0});
  CHECK(rule_at(table, 4).offset == 32);
  CHECK(rule_at(table, 8).kind == PMCS_FRAME_UNSUPPORTED);
}

TEST_CASE("the link register holds the caller until a record is made, and once it is undone") {
  // stp x29, x30, [sp, #-32]!; mov x29, sp; bl .; ldp x29, x30, [sp], #32; ret
  const Table table = traced({0xa9be7bfd, 0x910003fd, 0x94000000, 0xa8c27bfd, 0xd65f03c0});
  constexpr uint64_t kOuter = 0x8000, kInner = kOuter - 32;
  CHECK(link_holds_caller({&table, 0}, kOuter, kOuter));
  CHECK(link_holds_caller({&table, 4}, kInner, kOuter));
  CHECK_FALSE(link_holds_caller({&table, 8}, kInner, kInner));
  CHECK_FALSE(link_holds_caller({&table, 12}, kInner, kInner));
  CHECK(link_holds_caller({&table, 16}, kOuter, kOuter));
  CHECK_FALSE(link_holds_caller({}, kOuter, kOuter));
}

TEST_CASE("signing a return address changes no rule") {
  const Table table = table_of({DW_CFA_advance_loc | 1, DW_CFA_AARCH64_negate_ra_state}, 2);
  CHECK(rule_at(table, 4).kind == PMCS_FRAME_DIRECT);
  CHECK(&rule_at(table, 4) == &rule_at(table, 0));
}

TEST_CASE("a table is valid only on its own machine") {
  const Library library;
  CHECK(pmcs_unwind_table_is_valid(library.table.header(), library.table.bytes().size()) ==
        kThisMachine.is_arm64());
  CHECK_FALSE(compile(library.file, nullptr, kX86));
}

TEST_CASE("lazy binding has the PLT's two words from its first instruction") {
  // bti c; stp x8, x9, [sp, #-208]!; and one more. glibc tells of the return address only after the first.
  const Table table = table_of({DW_CFA_advance_loc | 1, DW_CFA_offset_extended_sf, PMCS_ARM64_LINK, 0x78,
                                DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 0xd0, 1},
                               3);
  for (const auto& [at, frame] : {std::pair{0, 16}, {4, 16}, {8, 224}}) {
    CAPTURE(at);
    CHECK(rule_at(table, at).offset == frame);
    CHECK(rule_at(table, at).caller_pc.offset == -8);
  }
}
