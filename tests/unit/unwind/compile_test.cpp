// SPDX-License-Identifier: GPL-2.0-or-later
// Files that are unusual, damaged or made to do harm.
#include <dwarf.h>
#include <elf.h>
#include <fcntl.h>

#include <cstring>
#include <random>

#include "base/model/error.h"
#include "base/os/fd.h"
#include "base/os/file.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/cfi/frame_program.h"
#include "symbolizer/elf/elf_file.h"
#include "unit/catch.h"

using namespace pmc::unwind;

namespace {

std::string workload(const std::string& name) {
  return pmc::os::read_file(PROGRAMS_DIR "/" + name).value();
}

pmc::symbols::ElfFile file_with(const std::string& bytes) {
  return pmc::symbols::ElfFile(pmc::symbols::Bytes(bytes));
}

std::optional<Table> compiled(const std::string& bytes) {
  return compile(file_with(bytes));
}

std::string failure_of(const std::string& bytes) {
  return message_of<pmc::Error>([&] { compiled(bytes); });
}

Elf64_Shdr section_of(const std::string& bytes, const char* name) {
  const auto file = file_with(bytes);
  const auto index = file.section(name) - file.sections().data();
  return file.bytes().get<Elf64_Shdr>(file.bytes().get<Elf64_Ehdr>(0).e_shoff + index * sizeof(Elf64_Shdr));
}

template <typename Part, typename Edit>
std::string edited(std::string bytes, Part part, const Edit& edit) {
  const size_t at = bytes.find(std::string_view(reinterpret_cast<const char*>(&part), sizeof(part)));
  edit(part);
  std::memcpy(&bytes.at(at), &part, sizeof(part));
  return bytes;
}

std::string renamed(std::string bytes, const std::string& section, const std::string& name) {
  return bytes.replace(bytes.rfind(section + '\0'), section.size(),
                       name + std::string(section.size() - name.size(), '\0'));
}

bool same_rules(const Table& one, const Table& other, const Elf64_Shdr& code) {
  for (uint64_t offset = code.sh_offset; offset < code.sh_offset + code.sh_size; offset++) {
    const auto *left = pmcs_unwind_lookup(one.header(), offset),
               *right = pmcs_unwind_lookup(other.header(), offset);
    if (!left != !right || (left && std::memcmp(left, right, sizeof(*left)) != 0)) return false;
  }
  return true;
}

/// The kind of rule for each byte of a function with this program.
std::vector<int> kinds_after(const std::vector<uint8_t>& program) {
  const std::array<uint8_t, 5> called{DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1};
  const Cie cie{.program = called, .data_factor = -8, .return_column = 16};
  TableBuilder builder;
  run_frame_program({0, &cie, program.data(), static_cast<uint32_t>(program.size()), 3}, builder);
  const Table table = *builder.finish();
  std::vector<int> kinds;
  for (int offset = 0; offset < 3; offset++)
    kinds.push_back(pmcs_unwind_lookup(table.header(), offset)->kind);
  return kinds;
}

}  // namespace

TEST_CASE("a file without section headers gives the same rules") {
  const std::string whole = workload("frames-plain");
  std::string stripped = whole;
  std::memset(&stripped[offsetof(Elf64_Ehdr, e_shnum)], 0, sizeof(Elf64_Half));
  CHECK(same_rules(compiled(whole).value(), compiled(stripped).value(), section_of(whole, ".text")));
}

TEST_CASE("a debug file supplies the .debug_frame that its program lacks") {
  const std::string whole = workload("frames-debug");
  const std::string stripped = renamed(whole, ".debug_frame", ".gone");
  const Elf64_Shdr text = section_of(whole, ".text");
  REQUIRE((section_of(whole, ".debug_frame").sh_flags & SHF_COMPRESSED) != 0);
  const Table expected = compiled(whole).value();
  CHECK_FALSE(same_rules(expected, compiled(stripped).value(), text));
  const auto debug = file_with(whole);
  CHECK(same_rules(expected, compile(file_with(stripped), &debug).value(), text));
  const auto damaged = file_with(
      edited(whole, section_of(whole, ".debug_frame"), [](Elf64_Shdr& section) { section.sh_offset += 1; }));
  CHECK(same_rules(*compiled(stripped), compile(file_with(stripped), &damaged).value(), text));
}

TEST_CASE("32-bit code is left to frame pointers") {
  CHECK_FALSE(compiled(workload("frames-32")));
}

TEST_CASE("a file that cannot be compiled says why") {
  const std::string whole = workload("frames-plain");
  const Elf64_Shdr frames = section_of(whole, ".eh_frame");
  CHECK(failure_of(std::string(100, '#')) == "is not ELF");
  CHECK(failure_of(whole.substr(0, frames.sh_offset + 10)) == "is cut short or malformed");
  const std::string padded = whole + std::string(33 << 20, '\0');
  CHECK(failure_of(edited(padded, frames, [](Elf64_Shdr& section) { section.sh_size = 33 << 20; })) ==
        "its frame information takes over 32 MiB");
}

TEST_CASE("a frame program is trusted only as far as it is understood") {
  constexpr uint8_t kNext = DW_CFA_advance_loc | 1;
  const std::vector<int> cut_at_one{PMCS_FRAME_DIRECT, PMCS_FRAME_UNSUPPORTED, PMCS_FRAME_UNSUPPORTED};
  CHECK(kinds_after({kNext, DW_CFA_low_user, kNext}) == cut_at_one);
  CHECK(kinds_after({kNext, DW_CFA_def_cfa_offset}) == cut_at_one);
  CHECK(kinds_after({kNext, DW_CFA_restore_state}) == cut_at_one);
  CHECK(kinds_after({kNext, DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x10}) == cut_at_one);
  CHECK(kinds_after({kNext, DW_CFA_register, 7, 8}) == cut_at_one);
  CHECK(kinds_after({kNext, DW_CFA_remember_state, DW_CFA_def_cfa_expression, 1, DW_OP_lit0, kNext,
                     DW_CFA_restore_state}) ==
        std::vector<int>{PMCS_FRAME_DIRECT, PMCS_FRAME_UNSUPPORTED, PMCS_FRAME_DIRECT});
}

TEST_CASE("a function that spans too much code is refused") {
  TableBuilder builder;
  builder.add(0, uint64_t{1} << 40, {.kind = PMCS_FRAME_OUTERMOST});
  CHECK(message_of<pmc::Error>([&] { builder.finish(); }) == "its unwind table would pass 16 MiB");
}

TEST_CASE("spoilt frame information gives a valid table or an error") {
  const auto [name, section] =
      GENERATE(std::pair("frames-plain", ".eh_frame"), std::pair("frames-debug", ".debug_frame"));
  const std::string whole = workload(name);
  const Elf64_Shdr frames = section_of(whole, section);
  std::mt19937 random(3);
  int tables = 0;
  for (int round = 0; round < 500; round++) {
    std::string bytes = whole;
    for (int i = 0; i < 4; i++)
      bytes[round % 4 ? frames.sh_offset + random() % frames.sh_size : random() % 1024] =
          static_cast<char>(random());
    try {
      const auto table = compiled(bytes);
      tables += table.has_value();
    } catch (const pmc::Error& error) {
      if (std::string(error.what()) == "the unwind table is malformed") FAIL("in round " << round);
    }
  }
  CHECK(tables > 250);
}
