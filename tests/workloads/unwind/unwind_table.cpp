// SPDX-License-Identifier: GPL-2.0-or-later
// unwind-table <FILE >TABLE: compiles a file's unwind table.
#include <unistd.h>

#include <cstdio>

#include "symbolizer/cfi/compile.h"
#include "symbolizer/elf/elf_file.h"

int main() {
  const auto table =
      pmc::unwind::compile(pmc::symbols::ElfFile(pmc::symbols::Bytes(pmc::os::Fd(STDIN_FILENO))));
  return table && std::fwrite(table->bytes().data(), table->bytes().size(), 1, stdout) == 1 ? 0 : 1;
}
