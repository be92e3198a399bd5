// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/stat.h>
#include <unistd.h>

#include "code/jit/parse_request.h"
#include "symbolizer/cfi/generated_frames.h"
#include "symbolizer/operations.h"
#include "symbolizer/symbols/jit_formats.h"

namespace pmc::symbolizer {
namespace {

code::JitPiece parse_jit(const code::ParseJitRequest& request) {
  const auto& [format, from, size] = request.part;
  struct stat status {};
  const bool lacks_newline = format == code::JitFormat::perf_map && fstat(request.file.get(), &status) == 0 &&
                             static_cast<std::uint64_t>(status.st_size) + 1 == size;
  const auto file = symbols::Bytes::of_borrowed(request.file.get(), size - (lacks_newline ? 1 : 0));
  return symbols::parse_jit_piece(file, format, from,
                                  {lacks_newline, request.memory ? request.memory.get() : -1});
}

code::Trampolines find_trampolines(const code::FindTrampolinesRequest& request) {
  std::string page(4096, '\0');
  if (pread(request.memory.get(), page.data(), page.size(), static_cast<off_t>(request.start)) !=
      static_cast<ssize_t>(page.size()))
    return {};
  return unwind::trampolines_in(page);
}

}  // namespace

void add_jit_operations(Operations& operations) {
  operations.add(parse_jit);
  operations.add(find_trampolines);
}

}  // namespace pmc::symbolizer
