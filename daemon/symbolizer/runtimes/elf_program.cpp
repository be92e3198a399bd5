// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/runtimes/elf_program.h"

#include <Zydis/Zydis.h>

#include <set>

#include "symbolizer/cfi/cfi_reader.h"
#include "symbolizer/symbols/elf_symbols.h"

namespace pmc::symbolizer {
namespace {

constexpr std::uint64_t kMostStringBytes = 4U << 20U;
constexpr std::size_t kMostExports = 65536;
constexpr std::uint64_t kLongestEvaluator = 1U << 20U;
constexpr std::size_t kMostParts = 8;

/// Where conditional jumps lead out of x86 code. An unconditional one may be a tail call.
std::set<std::uint64_t> exits_of(std::string_view code, std::uint64_t address) {
  ZydisDecoder decoder{};
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction{};
  std::set<std::uint64_t> exits;
  for (std::uint64_t at = 0;
       at < code.size() && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, &code[at],
                                                                      code.size() - at, &instruction));) {
    at += instruction.length;
    const std::uint64_t target = at + instruction.raw.imm[0].value.s;
    if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR && target >= code.size())
      exits.insert(address + target);
  }
  return exits;
}

}  // namespace

ElfProgram::ElfProgram(const symbols::ElfFile& file) : file_(file) {
  const std::optional<symbols::ElfSymbols> table =
      file.wide() ? symbols::dynamic_symbols(file) : std::nullopt;
  if (table && table->strings.size() <= kMostStringBytes)
    strings_ = table->strings.text(0, table->strings.size());
}

// A name may be the end of a longer one.
std::size_t ElfProgram::find_string(std::string_view name, std::size_t from) const {
  return strings_.find(std::string(name) + '\0', from);
}

std::optional<runtimes::Span> ElfProgram::symbol(std::string_view name) {
  for (std::size_t at = find_string(name); at != std::string::npos; at = find_string(name, at + 1)) {
    if (!exports_) {
      exports_.emplace();
      symbols::dynamic_symbols(file_).value_or(symbols::ElfSymbols()).each([this](const GElf_Sym& symbol) {
        if (symbol.st_shndx != SHN_UNDEF && exports_->size() < kMostExports)
          (*exports_)[symbol.st_name] = {symbol.st_value, symbol.st_value + symbol.st_size};
      });
    }
    if (const auto found = exports_->find(at); found != exports_->end()) return found->second;
  }
  return std::nullopt;
}

std::string ElfProgram::bytes(std::uint64_t address, std::size_t count) {
  const symbols::Bytes loaded = file_.loaded_at(address);
  return count <= loaded.size() ? loaded.text(0, count) : "";
}

std::vector<runtimes::Span> ElfProgram::parts_of(runtimes::Span function) {
  std::vector parts{function};
  const std::set<std::uint64_t> exits = exits_of(
      bytes(function.start, std::min(function.end - function.start, kLongestEvaluator)), function.start);
  if (exits.empty()) return parts;
  unwind::CfiReader frames(unwind::eh_frame_of(file_));
  for (auto entry = frames.next(); entry && parts.size() < kMostParts; entry = frames.next()) {
    const runtimes::Span part{entry->address, entry->address + entry->size};
    if (const auto exit = exits.lower_bound(part.start); exit != exits.end() && part.contains(*exit))
      parts.push_back(part);
  }
  return parts;
}

const runtimes::Runtime* ElfProgram::runtime() {
  for (const runtimes::Runtime* each : runtimes::all_runtimes()) {
    if (symbol(each->mark())) return each;
  }
  return nullptr;
}

}  // namespace pmc::symbolizer
