// SPDX-License-Identifier: GPL-2.0-or-later
// Compiles the input as a whole file if it looks like one, else as the frame sections of a small program.
// It is also traced as code of each architecture, and read as a runtime's description of its code.
#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/model/error.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/cfi/flow_tracer.h"
#include "symbolizer/cfi/generated_frames.h"
#include "symbolizer/elf/elf_file.h"

namespace {

constexpr uint64_t kCodeBytes = 1 << 16;

struct Program {
  Elf64_Ehdr header;
  Elf64_Phdr code;
  Elf64_Shdr sections[4];
  char names[32];
};

std::string program_around(std::string_view frames, const pmc::unwind::Machine& machine) {
  const Program program{
      .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                 .e_machine = machine.elf_machine,
                 .e_phoff = offsetof(Program, code),
                 .e_shoff = offsetof(Program, sections),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 1,
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = 4,
                 .e_shstrndx = 1},
      .code = {.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = kCodeBytes},
      .sections = {{},
                   {.sh_offset = offsetof(Program, names), .sh_size = sizeof(Program::names)},
                   {.sh_name = 1, .sh_offset = sizeof(Program), .sh_size = frames.size()},
                   {.sh_name = 11, .sh_offset = sizeof(Program), .sh_size = frames.size()}},
      .names = "\0.eh_frame\0.debug_frame",
  };
  return std::string(reinterpret_cast<const char*>(&program), sizeof(program)).append(frames);
}

void compile_input(std::string_view input, const pmc::unwind::Machine& machine) {
  const pmc::symbols::Bytes bytes(input.starts_with(ELFMAG) ? std::string(input)
                                                            : program_around(input, machine));
  try {
    pmc::unwind::compile(pmc::symbols::ElfFile(bytes), nullptr, machine);
  } catch (const pmc::Error& error) {
    // Whatever the file, the compiler's own output must pass the check.
    if (std::string_view(error.what()) == "the unwind table is malformed") std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  for (const auto& machine : {pmc::unwind::kX86, pmc::unwind::kArm64}) compile_input(input, machine);
  for (const auto trace : {pmc::unwind::trace_x86_frames, pmc::unwind::trace_arm64_frames}) {
    uint64_t reached = 0;
    trace({{data, size}, {0}}, [&](uint64_t begin, uint64_t end, const pmcs_unwind_rule& /*rule*/) {
      if (begin < reached || end <= begin || end > size) std::abort();
      reached = end;
    });
  }
  pmc::unwind::rules_of_jitdump_record(input, size);
  if (!pmc::unwind::trampolines_in(input).is_valid()) std::abort();
  return 0;
}
