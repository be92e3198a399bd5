// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/disassembly/disassembler.h"

#define PACKAGE "pmcsample"  // bfd.h asks for it.
#include <dis-asm.h>
#include <elf.h>
#include <fmt/core.h>

#include <array>
#include <cstdarg>

#include "base/model/error.h"
#include "base/os/lazy_library.h"
#include "base/text/hex.h"
#include "symbolizer/disassembly/x86_lengths.h"

namespace pmc::symbolizer {

/// What the library has printed for one instruction.
struct Listing {
  std::string text;
  std::optional<std::uint64_t> address;  ///< The last one that was printed.
};

namespace {

using code::DecodedInstruction;

/// A build of the library knows one architecture.
constexpr std::array kOpcodeLibraries{
    PMC_SONAME_opcodes,
#ifdef PMC_SONAME_cross_opcodes
    PMC_SONAME_cross_opcodes,
#endif
};

constexpr std::size_t kArmInstruction = 4;
constexpr std::size_t kLongestInstruction = 15;

int append_text(void* listing, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  const int size =
      std::vsnprintf(text.data(), text.size(), format, arguments);  // NOLINT(clang-analyzer-valist.*)
  static_cast<Listing*>(listing)->text += text.data();
  return size;
}

// NOLINTBEGIN(cert-dcl50-cpp): the library calls these as it would fprintf().
int print_plain(void* listing, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = append_text(listing, format, arguments);
  va_end(arguments);
  return size;
}

int print_styled(void* listing, disassembler_style /*style*/, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = append_text(listing, format, arguments);
  va_end(arguments);
  return size;
}
// NOLINTEND(cert-dcl50-cpp)

void print_address(bfd_vma address, disassemble_info* settings) {
  auto& listing = *static_cast<Listing*>(settings->stream);
  listing.text += fmt::format("{:#x}", address);
  listing.address = address;
}

/// The instruction alone: without its comment, and with its operands in one column.
std::string tidy_text(std::string_view text, bool is_arm) {
  text = text.substr(0, text.find(is_arm ? "//" : " #"));
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  const std::size_t tab = text.find('\t');
  return tab == std::string_view::npos ? std::string(text)
                                       : fmt::format("{:<6} {}", text.substr(0, tab), text.substr(tab + 1));
}

}  // namespace

struct Disassembler::Library {
  const char* name = nullptr;
  disassembler_ftype print = nullptr;
  disassemble_info settings{};
  Listing listing;
};

void load_disassemblers() {
  for (const char* library : kOpcodeLibraries)
    os::find_function<decltype(disassembler)>(library, "disassembler");
}

#define PMC_OPCODES(function) os::require_function<decltype(function)>(library_->name, #function)

Disassembler::Disassembler(unsigned machine, code::Syntax syntax)
    : machine_(machine), library_(std::make_unique<Library>()) {
  const bool is_arm = machine == EM_AARCH64;
  const bfd_architecture architecture = is_arm ? bfd_arch_aarch64 : bfd_arch_i386;
  const unsigned long variant = is_arm              ? bfd_mach_aarch64
                                : machine == EM_386 ? bfd_mach_i386_i386
                                                    : bfd_mach_x86_64;
  for (const char* name : kOpcodeLibraries) {
    auto* choose = os::find_function<decltype(disassembler)>(name, "disassembler");
    if (library_->print != nullptr || choose == nullptr ||
        (!is_arm && machine != EM_386 && machine != EM_X86_64))
      continue;
    library_->name = name;
    library_->print = choose(architecture, false, variant, nullptr);
  }
  if (library_->print == nullptr) {
    throw Error(fmt::format("no libopcodes here disassembles code for ELF machine {}", machine),
                "install binutils for it, or see its samples with report --by address");
  }
  disassemble_info& settings = library_->settings;
  PMC_OPCODES(init_disassemble_info)(&settings, &library_->listing, print_plain, print_styled);
  settings.arch = architecture;
  settings.mach = variant;
  settings.endian = settings.endian_code = BFD_ENDIAN_LITTLE;
  settings.print_address_func = print_address;
  if (!is_arm && syntax == code::Syntax::intel) settings.disassembler_options = "intel";
  PMC_OPCODES(disassemble_init_for_target)(&settings);
}

Disassembler::~Disassembler() {
  if (auto* release =
          os::find_function<decltype(disassemble_free_target)>(library_->name, "disassemble_free_target"))
    release(&library_->settings);
}

DecodedInstruction Disassembler::decode(std::string_view code, std::uint64_t address) const {
  const bool is_arm = machine_ == EM_AARCH64;
  std::size_t size = is_arm                  ? std::min(kArmInstruction, code.size())
                     : machine_ == EM_X86_64 ? x86_size_by_encoding(code)
                                             : 0;
  const std::optional<DecodedInstruction> decoded = by_library(code, address);
  if (decoded && (size == 0 || size == decoded->size)) return *decoded;
  if (size == 0) size = std::max<std::size_t>(size_after_rex2(code), 1);
  return {size, fmt::format("({}: cannot decode)", text::to_hex(code.substr(0, size)))};
}

// APX's prefix of two bytes stands for a REX prefix, and perhaps an escape, before an old instruction.
std::size_t Disassembler::size_after_rex2(std::string_view code) const {
  const std::size_t at = code.substr(0, 4).find_first_not_of("\x66\xF0\xF2\xF3");
  if (machine_ != EM_X86_64 || at == std::string_view::npos || code.size() < at + 3 || code[at] != '\xD5')
    return 0;
  const auto payload = static_cast<unsigned char>(code[at + 1]);
  const bool escapes = (payload & 0x80U) != 0;
  std::string old(code.substr(0, kLongestInstruction));
  old.replace(at, 2, std::string(1, static_cast<char>(0x40U | (payload & 0xFU))) + (escapes ? "\x0F" : ""));
  const std::optional<DecodedInstruction> decoded = by_library(old, 0);
  return decoded && decoded->size + (escapes ? 0 : 1) <= code.size() ? decoded->size + (escapes ? 0 : 1) : 0;
}

std::optional<DecodedInstruction> Disassembler::by_library(std::string_view code,
                                                           std::uint64_t address) const {
  // Without the padding, the library lists the prefixes of an instruction that is cut short.
  std::string bytes(code.substr(0, kLongestInstruction));
  bytes.resize(kLongestInstruction);
  disassemble_info& settings = library_->settings;
  settings.buffer = reinterpret_cast<bfd_byte*>(bytes.data());
  settings.buffer_length = bytes.size();
  settings.buffer_vma = address;
  Listing& listing = library_->listing = {};
  const int size = library_->print(address, &settings);
  if (size <= 0 || static_cast<std::size_t>(size) > code.size() || listing.text.starts_with('.') ||
      listing.text.find("(bad)") != std::string::npos)
    return std::nullopt;
  const bool is_arm = machine_ == EM_AARCH64;
  DecodedInstruction decoded{static_cast<std::size_t>(size), tidy_text(listing.text, is_arm)};
  // Other addresses are those of data, which x86 has only in a comment.
  const bool branches = is_arm ? decoded.text.starts_with('b') || decoded.text.starts_with("cb") ||
                                     decoded.text.starts_with("tb")
                               : listing.text.find(" #") == std::string::npos;
  if (branches) decoded.target = listing.address;
  return decoded;
}

}  // namespace pmc::symbolizer
