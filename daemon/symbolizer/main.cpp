// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/syscall.h>

#include "all_operations.h"
#include "symbolizer/disassembly/disassembler.h"
#include "symbolizer/library_paths.h"
#include "symbolizer/worker.h"

// libdw opens split DWARF and dwz files by path, and has no hook for that. So these two stand in for the C
// library's functions in this program. They have names of their own, since its headers may define those.
extern "C" int open_in_worker(const char* path, int flags, mode_t mode) __asm__("open");
extern "C" char* realpath_in_worker(const char* path, char* buffer) __asm__("realpath");

int open_in_worker(const char* path, int flags, mode_t mode) {
  if (pmc::symbolizer::serving_call()) return pmc::symbolizer::open_through_client(path);
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

char* realpath_in_worker(const char* path, char* buffer) {
  return pmc::symbolizer::resolve_through_client(path, buffer);
}

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == pmc::code::kForQueries) pmc::symbolizer::load_disassemblers();
  return pmc::symbolizer::run_worker(pmc::symbolizer::all_operations());
}
