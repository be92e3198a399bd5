// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/stored_modules.h"

#include <unistd.h>

#include "base/text/path_ends.h"
#include "code/query_requests.h"
#include "code/worker/file_access.h"

namespace pmc::code {
namespace {

/// How often in one query a module is opened again, after its worker died of something else.
constexpr int kMostRetries = 3;
/// The offsets in one call, which keeps a reply far below its bound.
constexpr std::size_t kOffsetsPerCall = 512;

std::atomic<bool> large_queries = false;

Limits query_limits() {
  if (!large_queries) return kQueryLimits;
  const std::size_t half_of_memory = sysconf(_SC_PHYS_PAGES) / 2 * static_cast<std::size_t>(getpagesize());
  return {.queue = Queue::query,
          .cpu = 5 * kMinute,
          .blocked = 5 * kMinute,
          .memory = std::max(half_of_memory, kQueryLimits.memory),
          .reply = 256 * kMebibyte};
}

/// An interpreted module's offsets are lines. The program's other files are unknown, and packages repeat
/// names such as __init__.py, so the short name has a folder.
lines::SourceLocation script_location(const Module& module, std::uint64_t offset) {
  return {{module.path, static_cast<std::uint32_t>(offset), std::string(text::last_parts(module.path, 2))}};
}

}  // namespace

void allow_large_queries() {
  large_queries = true;
}

bool has_large_queries() {
  return large_queries;
}

StoredModules::Opened StoredModules::prepare(const Module& module) {
  if (!memory_files_left_ || opened_.empty())
    memory_files_left_ = std::make_shared<std::uint64_t>(query_limits().memory);
  FileAccess access(debug_dirs_, module);
  access.allow_memory_files(memory_files_left_);
  return {module, {access.input(), access, query_limits()}};
}

template <typename Request>
std::optional<typename Request::Reply> StoredModules::ask(Opened& opened, const Request& request) {
  while (opened.problem.empty()) {
    try {
      return workers_.call(request, opened.options);
    } catch (const WorkerError& error) {
      if (error.cause == WorkerError::Cause::unavailable && opened.retries++ < kMostRetries) continue;
      opened.problem = opened.module.name + ": " + error.what();
      if (error.cause == WorkerError::Cause::memory && !large_queries) opened.problem += ", or ask pmcctl";
    }
  }
  return std::nullopt;
}

OpenedLines StoredModules::open_lines(TableId id, const Module& module) {
  if (!traits_of(module.kind).in_file) {
    Opened& opened = opened_[id] = {module};
    if (module.kind != ModuleKind::interpreted)
      opened.problem = module.name + " is in no file; report it by function";
    return {id, false, opened.problem};
  }
  Opened& opened = opened_[id] = prepare(module);
  const std::optional<OpenedLines> reply = ask(opened, OpenLinesRequest{module});
  if (reply) opened.problem = reply->problem;
  return {id, reply && reply->build_found, opened.problem};
}

std::vector<lines::SourceLocation> StoredModules::locate(TableId id, std::span<const std::uint64_t> offsets) {
  Opened& opened = opened_.at(id);
  std::vector<lines::SourceLocation> locations;
  if (opened.module.kind == ModuleKind::interpreted) {
    for (const std::uint64_t offset : offsets) locations.push_back(script_location(opened.module, offset));
  }
  while (locations.size() < offsets.size()) {
    const auto part =
        offsets.subspan(locations.size(), std::min(kOffsetsPerCall, offsets.size() - locations.size()));
    auto reply = ask(opened, LocateRequest{opened.module, {part.begin(), part.end()}});
    if (!reply) break;
    std::ranges::move(*reply, std::back_inserter(locations));
  }
  locations.resize(offsets.size());
  return locations;
}

lines::SourceFacts StoredModules::source_facts(TableId id, std::uint64_t offset, const std::string& path) {
  Opened& opened = opened_.at(id);
  if (opened.module.kind == ModuleKind::interpreted) return {};
  return ask(opened, SourceFactsRequest{opened.module, offset, path}).value_or(lines::SourceFacts());
}

MachineCode StoredModules::machine_code(const Module& module, std::uint64_t start, std::uint64_t size,
                                        std::uint64_t extra) {
  Opened opened = prepare(module);
  code_owner_ = opened.options.input.owner;
  std::optional<MachineCode> code = ask(opened, MachineCodeRequest{module, start, size, extra});
  return code ? std::move(*code) : MachineCode{.problem = opened.problem};
}

std::vector<DecodedInstruction> StoredModules::disassemble(const MachineCode& code,
                                                           std::vector<std::uint64_t> starts, Syntax syntax) {
  return workers_.call(DisassembleRequest{code, std::move(starts), syntax},
                       {.input = {code_owner_}, .limits = query_limits()});
}

}  // namespace pmc::code
