// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/compile.h"

#include <algorithm>

#include "base/model/error.h"
#include "symbolizer/cfi/frame_program.h"
#include "symbolizer/cfi/frame_section.h"
#include "symbolizer/cfi/stock_code.h"
#include "symbolizer/cfi/table_builder.h"

namespace pmc::unwind {
namespace {

/// Go's .debug_frame does not follow the frame pointer, but its frame pointers are sound. On arm64 they
/// pass over the callers of leaves, so there it serves to tell which functions those are.
bool is_written_in_go(const symbols::ElfFile& file) {
  return file.section(".go.buildinfo") || file.section(".note.go.buildid");
}

/// Inserts it where it starts in a gap, and ends it with the gap.
void fill_gap(std::vector<Fde>& sorted, Fde filler) {
  const auto next = std::ranges::upper_bound(sorted, filler.offset, {}, &Fde::offset);
  if (next != sorted.begin() && filler.offset - std::prev(next)->offset < std::prev(next)->size) return;
  if (next != sorted.end()) filler.size = std::min<uint64_t>(filler.size, next->offset - filler.offset);
  sorted.insert(next, filler);
}

/// The sections are freed on return, before the table is copied together.
void add_functions(const symbols::ElfFile& file, const symbols::ElfFile* debug, Origin origin,
                   const Machine& machine, TableBuilder& table) {
  std::vector<Fde> functions;
  FrameSection eh_frame;
  FrameSection debug_frame;
  eh_frame.list(eh_frame_of(file), {.machine = machine}, file, functions);
  try {
    const bool is_go = is_written_in_go(file);
    const symbols::ElfFile& holder = debug != nullptr && !file.section(".debug_frame") ? *debug : file;
    if (!is_go || machine.is_arm64())
      debug_frame.list(debug_frame_of(holder), {.only_frameless = is_go, .machine = machine}, file,
                       functions);
  } catch (const Error&) {
    // Beside an .eh_frame, it seldom adds much.
    if (functions.empty()) throw;
  }
  if (functions.empty() && origin == Origin::file) return;

  std::ranges::sort(functions, {}, &Fde::offset);
  const StockCode stock(file, origin);
  for (const Fde& filler : stock.functions()) fill_gap(functions, filler);
  for (const Fde& function : functions) run_frame_program(function, table);
}

}  // namespace

std::optional<Table> compile(const symbols::ElfFile& file, const symbols::ElfFile* debug, Origin origin,
                             const Machine& machine) {
  if (!file.wide() || file.machine() != machine.elf_machine) return std::nullopt;
  // They are searched for each function.
  if (file.segments().size() > 64) throw Error("it has over 64 program headers");
  TableBuilder table(machine);
  add_functions(file, debug, origin, machine, table);
  return table.finish();
}

}  // namespace pmc::unwind
