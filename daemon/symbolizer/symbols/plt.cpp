// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/plt.h"

#include <algorithm>
#include <unordered_map>

namespace pmc::symbols {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kLongestStub = 16;
constexpr std::size_t kMostStubs = 65536;
constexpr std::uint64_t kMostRelocationBytes = 256U << 20U;

/// A stub's address, and that of the GOT slot that it reads.
struct Jump {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t slot = 0;
};

template <typename T>
T value_at(std::string_view code) {
  T value{};
  std::memcpy(&value, code.data(), std::min(sizeof value, code.size()));
  return value;
}

/// Recognises `[endbr] [mov $index, %reg] [bnd] jmp *slot`.
std::optional<std::uint64_t> decode_x86(std::string_view stub, std::uint64_t address, bool x86_64,
                                        std::uint64_t got) {
  std::string_view code = stub;
  const auto skip = [&code](std::string_view opcode, std::size_t length) {
    const bool found = code.starts_with(opcode) && code.size() >= length;
    if (found) code.remove_prefix(length);
    return found;
  };
  skip("\xf3\x0f\x1e"sv, 4);
  if (!skip("\x41\xbb"sv, 6)) skip("\xb9"sv, 5);
  skip("\xf2"sv, 1);
  if (code.size() < 6) return std::nullopt;
  const std::int64_t operand = value_at<std::int32_t>(code.substr(2));
  if (skip("\xff\x25"sv, 6)) {
    return x86_64 ? address + (stub.size() - code.size()) + operand : static_cast<std::uint32_t>(operand);
  }
  if (!x86_64 && skip("\xff\xa3"sv, 6)) return static_cast<std::uint32_t>(got + operand);
  return std::nullopt;
}

/// Recognises `[bti c] adrp x16, page; ldr x17, [x16, offset]`.
std::optional<std::uint64_t> decode_arm64(std::string_view code, std::uint64_t address) {
  constexpr std::uint32_t kBranchTarget = 0xd503245f;
  if (value_at<std::uint32_t>(code) == kBranchTarget) {
    code.remove_prefix(4);
    address += 4;
  }
  if (code.size() < 8) return std::nullopt;
  const auto adrp = value_at<std::uint32_t>(code);
  const auto load = value_at<std::uint32_t>(code.substr(4));
  if ((adrp & 0x9f00001fU) != 0x90000010U || (load & 0xffc003ffU) != 0xf9400211U) return std::nullopt;
  const std::uint32_t pages = ((adrp >> 5U) & 0x7ffffU) << 2U | ((adrp >> 29U) & 3U);
  const std::int64_t distance = std::int64_t{static_cast<std::int32_t>(pages << 11U)} * 2;
  return (address & ~std::uint64_t{0xfff}) + distance + std::uint64_t{(load >> 10U) & 0xfffU} * 8;
}

/// What %ebx holds in position-independent i386 code.
std::uint64_t got_address(const ElfFile& file) {
  // mold, whose stubs load %ecx, counts from .got; the others from .got.plt.
  const Section* comment = file.section(".comment");
  const Section* got = file.section(".got");
  if (comment != nullptr && got != nullptr && comment->size < Bytes::kPiece &&
      file.bytes().text(comment->offset, comment->size).find("mold ") != std::string::npos) {
    return got->address;
  }
  return file.dynamic_value(DT_PLTGOT);
}

void find_jumps(const ElfFile& file, const Section& section, std::uint64_t got, std::vector<Jump>& jumps) {
  constexpr std::uint64_t kAlignment = 8;
  const bool arm64 = file.machine() == EM_AARCH64;
  const std::string code =
      file.bytes().text(section.offset, std::min(section.size, kMostStubs * kLongestStub));
  for (std::uint64_t at = 0; at < code.size() && jumps.size() < kMostStubs; at += kAlignment) {
    const std::string_view stub = std::string_view(code).substr(at, kLongestStub);
    const std::uint64_t address = section.address + at;
    const auto slot =
        arm64 ? decode_arm64(stub, address) : decode_x86(stub, address, file.machine() == EM_X86_64, got);
    if (!slot) continue;
    if (!jumps.empty()) jumps.back().size = std::min(jumps.back().size, address - jumps.back().start);
    jumps.push_back({address, stub.size(), *slot});
  }
}

struct Relocation {
  std::uint64_t symbol = 0;
  std::uint64_t resolver = 0;
};
using Slots = std::unordered_map<std::uint64_t, Relocation>;

bool is_indirect(const ElfFile& file, std::uint64_t type) {
  if (file.machine() == EM_AARCH64) return type == R_AARCH64_IRELATIVE;
  return type == (file.machine() == EM_386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE);
}

void note_relocation(const ElfFile& file, const GElf_Rela& entry, bool has_addend, Slots& slots) {
  const std::uint64_t symbol = GELF_R_SYM(entry.r_info);
  const bool indirect = is_indirect(file, GELF_R_TYPE(entry.r_info));
  const auto wanted = symbol != 0 || indirect ? slots.find(entry.r_offset) : slots.end();
  if (wanted == slots.end()) return;
  wanted->second = {symbol, static_cast<std::uint64_t>(entry.r_addend)};
  if (indirect && !has_addend) wanted->second.resolver = file.loaded_at(entry.r_offset).get<std::uint32_t>(0);
}

void read_relocations(const ElfFile& file, const Section& section, Slots& slots) {
  const bool has_addends = section.type == SHT_RELA;
  const Bytes table = file.bytes().slice(section.offset, section.size);
  each_table_piece(table, file.wide(), has_addends ? ELF_T_RELA : ELF_T_REL, [&](Elf_Data* data, int count) {
    for (int i = 0; i < count; ++i) {
      GElf_Rela entry{};
      if (has_addends) {
        gelf_getrela(data, i, &entry);
      } else if (GElf_Rel plain; gelf_getrel(data, i, &plain) != nullptr) {
        entry = {plain.r_offset, plain.r_info, 0};
      }
      note_relocation(file, entry, has_addends, slots);
    }
  });
}

Slots relocations_of(const ElfFile& file, const std::vector<Jump>& jumps) {
  Slots slots;
  for (const Jump& jump : jumps) slots[jump.slot];
  std::uint64_t budget = kMostRelocationBytes;
  for (const Section& section : file.sections()) {
    const bool relocates = section.type == SHT_RELA || section.type == SHT_REL;
    if (!relocates || (section.flags & SHF_ALLOC) == 0 || section.size > budget) continue;
    budget -= section.size;
    read_relocations(file, section, slots);
  }
  return slots;
}

}  // namespace

std::vector<PltStub> plt_stubs(const ElfFile& file, const std::optional<ElfSymbols>& imports) {
  const std::uint64_t got = file.machine() == EM_386 ? got_address(file) : 0;
  std::vector<Jump> jumps;
  for (const std::string_view name : kPltSections) {
    if (const Section* section = file.section(name)) find_jumps(file, *section, got, jumps);
  }
  if (jumps.empty()) return {};

  const Slots slots = relocations_of(file, jumps);
  std::vector<PltStub> stubs;
  for (const Jump& jump : jumps) {
    const Relocation& relocation = slots.at(jump.slot);
    PltStub stub{jump.start, jump.size};
    if (relocation.symbol == 0) {
      stub.resolver = relocation.resolver;
    } else if (imports) {
      stub.target = imports->at(relocation.symbol).st_name;
    }
    stubs.push_back(stub);
  }
  return stubs;
}

}  // namespace pmc::symbols
