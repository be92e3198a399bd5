// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/frame_bounds.h"

#include <elf.h>

#include <algorithm>
#include <array>

#include "code/unwind/cfi_reader.h"

namespace pmc::symbols {
namespace {

void add_bounds(const ElfFile& file, const Bytes& bytes, std::uint64_t address, bool is_eh_frame,
                std::vector<SymbolRange>& bounds) {
  ReadBuffer buffer(bytes);
  unwind::CfiReader reader(
      {std::bind_front(&ReadBuffer::read, &buffer), bytes.size(), address, is_eh_frame, file.wide()});
  while (const auto entry = reader.next())
    add_range(bounds, entry->address, entry->size, SymbolRange::kNameless);
}

void add_eh_frame(const ElfFile& file, std::vector<SymbolRange>& bounds) {
  if (const Section* section = file.section(".eh_frame")) {
    add_bounds(file, file.contents(*section), section->address, true, bounds);
    return;
  }
  const auto header = std::ranges::find(file.segments(), std::uint32_t{PT_GNU_EH_FRAME}, &Segment::type);
  if (header == file.segments().end() || !file.sections().empty()) return;
  const auto head =
      file.loaded_at(header->address).get<std::array<std::byte, unwind::kEhFrameHeaderBytes>>(0);
  if (const auto address = unwind::eh_frame_address(head, header->address, file.wide()))
    add_bounds(file, file.loaded_at(*address), *address, true, bounds);
}

}  // namespace

std::vector<SymbolRange> frame_bounds(const ElfFile& file) {
  std::vector<SymbolRange> bounds;
  try {
    add_eh_frame(file, bounds);
    if (const Section* section = file.section(".debug_frame")) {
      add_bounds(file, file.contents(*section), 0, false, bounds);
    }
  } catch (const Error&) {
    // Each record stands alone, so those read so far are good.
  }
  std::ranges::sort(bounds, {}, &SymbolRange::start);
  std::size_t kept = 0;
  for (const SymbolRange& bound : bounds) {
    if (kept == 0 || bound.start >= bounds[kept - 1].end()) bounds[kept++] = bound;
  }
  bounds.resize(kept);
  return bounds;
}

}  // namespace pmc::symbols
