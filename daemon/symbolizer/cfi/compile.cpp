// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/compile.h"

#include <algorithm>

#include "base/model/error.h"
#include "symbolizer/cfi/call_search.h"
#include "symbolizer/cfi/frame_program.h"
#include "symbolizer/cfi/frame_section.h"
#include "symbolizer/cfi/go_frames.h"
#include "symbolizer/cfi/undescribed_code.h"

namespace pmc::unwind {
namespace {

/// Rules from a source other than frame programs, which go before those that begin at the same place or
/// later.
struct Insertion {
  uint64_t offset;
  std::function<void()> add;
};

/// The sections are freed on return, before the table is copied together.
void add_functions(const symbols::ElfFile& file, const symbols::ElfFile* debug, bool is_go,
                   std::vector<Insertion> insertions, const Machine& machine, TableBuilder& table) {
  std::vector<Fde> functions;
  FrameSection eh_frame;
  FrameSection debug_frame;
  eh_frame.list(eh_frame_of(file), {.machine = machine}, file, functions);
  try {
    const symbols::ElfFile& holder = debug != nullptr && !file.section(".debug_frame") ? *debug : file;
    // Go's tells less than its own table does.
    if (!is_go) debug_frame.list(debug_frame_of(holder), {.machine = machine}, file, functions);
  } catch (const Error&) {
    // The instructions still tell.
  }
  std::ranges::sort(functions, {}, &Fde::offset);
  std::ranges::sort(insertions, {}, &Insertion::offset);

  UndescribedCode undescribed(file, machine);
  auto insertion = insertions.begin();
  const auto add_until = [&](uint64_t offset) {
    for (; insertion != insertions.end() && insertion->offset <= offset; ++insertion) {
      undescribed.add_until(insertion->offset, table);
      insertion->add();
    }
    undescribed.add_until(offset, table);
  };
  for (const Fde& function : functions) {
    add_until(function.offset);
    run_frame_program(function, table);
  }
  add_until(UINT64_MAX);
}

}  // namespace

std::optional<Table> compile(const symbols::ElfFile& file, const symbols::ElfFile* debug,
                             const Machine& machine) {
  if (!file.wide() || file.machine() != machine.elf_machine) return std::nullopt;
  // They are searched for each function.
  if (file.segments().size() > 64) throw Error("it has over 64 program headers");
  TableBuilder table(machine);
  CodeSearch found = search_code(file);
  std::vector<Insertion> insertions;
  if (const auto start = found.context_start)
    insertions.push_back({*start, [&, start] {
                            table.add(*start, *start + 1,
                                      {.kind = PMCS_FRAME_OUTERMOST, .addend = PMCS_RULE_RETURNED_TO});
                          }});
  std::optional<GoFrames> go;
  if (auto functions = symbols::GoTable::of(file)) {
    go.emplace(file, *std::move(functions), machine);
    insertions.push_back({go->code().offset, [&] { go->add_rules(table); }});
  }
  add_functions(file, debug, go.has_value(), std::move(insertions), machine, table);
  if (go) go->add_hidden_callers(found.calls);
  return table.finish(std::move(found.calls));
}

}  // namespace pmc::unwind
