// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/late_map.h"

#include <algorithm>

#include "base/os/clock.h"
#include "code/jit/jit_identity.h"
#include "code/jit/jit_process.h"
#include "code/worker/worker_error.h"

namespace pmc::code {
namespace {

constexpr std::size_t kMostLateMapMemory = 64U << 20U;

}  // namespace

LateMap::LateMap(Symbolizer& symbolizer, const Module& module, Nanos deadline)
    : symbolizer_(symbolizer), id_(symbolizer.new_id()) {
  const JitIdentity stored = JitIdentity::parse(module.identity);
  JitProcess process(stored.pid, os::monotonic_now());
  if (stored.program == 0 || process.check() != JitProcess::State::running ||
      process.program_hash() != stored.program)
    return;
  JitProcess::Map map = process.find_new_map();
  if (!map.file || map.stale || !process.credentials()) return;
  JitFollower follower;
  follower.follow(std::move(map.file), 0);
  const auto change = follower.look(true);
  if (!change || !follower.grew_from(stored.map)) return;
  owner_ = process.credentials()->uid;
  const JitFile file{follower.file()->get(), stored.pid, process.credentials()->started, owner_};
  symbols::JitTable table;
  try {
    // What follows may replace any code, so a part of a map is of no use.
    for (JitPiece piece{.more = true}; piece.more;) {
      piece = symbolizer.read_jit(file, {JitFormat::perf_map, piece.reached, change->size});
      if (piece.flaw != JitFlaw::none || table.memory() > kMostLateMapMemory ||
          os::monotonic_now() > deadline)
        return;
      piece.each_entry([&](const JitEntry& entry, std::string_view name, bool /*is_unended*/) {
        table.add({entry.start, entry.size, name});
      });
    }
  } catch (const WorkerError&) {
    return;
  }
  table.update_index();
  table_ = std::move(table);
}

std::optional<Function> LateMap::function_at(std::uint64_t address) {
  std::vector<symbols::JitCode> found;
  std::size_t effort = 4096;
  if (!table_.covering(address, found, effort) || found.empty() || found.front().name.empty() ||
      std::ranges::any_of(found,
                          [&](const symbols::JitCode& code) { return code.name != found.front().name; }))
    return std::nullopt;
  Names names{{{0, found.front().start, found.front().size, std::string(found.front().name)}}, {0}};
  symbolizer_.demangle(id_, owner_, names, Wait::until_done);
  return names.of(0) != nullptr ? std::optional(*names.of(0)) : std::nullopt;
}

}  // namespace pmc::code
