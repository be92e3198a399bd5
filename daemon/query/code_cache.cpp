// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/code_cache.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/os/clock.h"
#include "base/os/untrusted_file.h"
#include "base/text/fields.h"
#include "code/stored_file.h"

namespace pmc::query {
namespace {

constexpr std::size_t kMostLineProblems = 3;
// Anyone can make files that are slow to read. A query spends so long on those that the sampler had not read,
// and so long on searches for symbols that find none.
constexpr Nanos kTimeForUnreadFiles = 4 * kSecond;
constexpr Nanos kTimeForVainSearches = 10 * kSecond;
constexpr Nanos kLiveTimeForVainSearches = 200 * kMillisecond;

/// A debug file does not tell where its code lay in the original. But a nameless function with a
/// size was stored under its link-time address, which does. Otherwise it returns 0.
std::uint64_t address_in_name(const Function& stored) {
  const std::size_t digits = stored.name.rfind("+0x");
  if (stored.size == 0 || digits == std::string::npos) return 0;
  return text::as_number<std::uint64_t>(stored.name.substr(digits + 3), 16).value_or(0);
}

}  // namespace

CodeCache::CodeCache(std::vector<std::string> debug_dirs, bool live)
    : symbolizer_(std::move(debug_dirs)),
      time_for_unread_files_(live ? 0 : kTimeForUnreadFiles),
      time_for_vain_searches_(live ? kLiveTimeForVainSearches : kTimeForVainSearches) {}

const lines::SourceLocation& CodeCache::at(const Module& module, std::uint64_t offset) {
  const auto [found, first] = lines_.try_emplace(&module);
  auto& [opened, locations] = found->second;
  if (first && traits_of(module.kind).has_lines) opened = symbolizer_.open_lines(module);
  const auto [location, added] = locations.try_emplace(offset);
  if (added && opened.id != 0 && opened.problem.empty()) {
    location->second = std::move(symbolizer_.locate(opened.id, {&offset, 1}).front());
    opened.problem = symbolizer_.lines_problem(opened.id);
  }
  return location->second;
}

std::vector<std::string> CodeCache::problems() const {
  std::vector<std::tuple<bool, std::size_t, std::string>> ranked;
  bool fileless = false;
  for (const auto& [module, cached] : lines_) {
    const auto& [opened, locations] = cached;
    fileless = fileless || (opened.id == 0 && module->kind != ModuleKind::unsampled);
    if (!opened.problem.empty()) ranked.emplace_back(!opened.build_found, locations.size(), opened.problem);
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<std::string> problems;
  for (std::size_t index = 0; index < std::min(ranked.size(), kMostLineProblems); ++index) {
    problems.push_back("no source lines: " + std::get<std::string>(ranked[index]));
  }
  if (ranked.size() > kMostLineProblems) {
    problems.push_back(fmt::format("no source lines for {} more; --module NAME tells why",
                                   ranked.size() - kMostLineProblems));
  }
  if (fileless)
    problems.emplace_back("code that is in no file, like the kernel's or a JIT's, has no source lines");
  return problems;
}

void CodeCache::forget_modules() {
  for (const auto& [module, symbols] : symbols_) {
    if (symbols.id != 0) symbolizer_.forget(symbols.id);
  }
  lines_.clear();
  symbols_.clear();
  maps_.clear();
  map_memory_ = 0;
}

code::TableId CodeCache::open_unread_file(Module& module) {
  if (time_for_unread_files_ <= 0) return 0;
  const Nanos began = os::monotonic_now();
  const code::TableId id = symbolizer_.new_id();
  const std::optional<code::LoadedFile> file =
      code::load_stored_file(symbolizer_, id, module, os::locate_without_links(AT_FDCWD, module.path), -1,
                             began + time_for_unread_files_);
  time_for_unread_files_ -= os::monotonic_now() - began;
  if (!file || !file->loaded) return 0;
  module.identity = file->identity;
  // The sampler may know of debug files that this query does not.
  if (!module.pending) module.unnamed_reason = symbolizer_.name(id, {}).unnamed_reason;
  return id;
}

code::TableId CodeCache::open_new_symbols(Module& module) {
  if (!traits_of(module.kind).in_file) return 0;
  if (time_for_vain_searches_ <= 0) {
    module.unnamed_reason += " (other files took so long that this query did not look for new symbols)";
    return 0;
  }
  const Nanos began = os::monotonic_now();
  const code::TableId id = symbolizer_.open_symbols(module, false);
  if (id == 0) time_for_vain_searches_ -= os::monotonic_now() - began;
  return id;
}

// Only an address that was stored by itself can be named.
Function CodeCache::with_name_from_map(const Module& module, const Function& stored) {
  constexpr std::size_t kMostMapMemory = 256U << 20U;
  auto map = maps_.find(&module);
  if (map == maps_.end() && stored.size == 1 && code::has_large_queries() && time_for_unread_files_ > 0 &&
      map_memory_ < kMostMapMemory) {
    const Nanos began = os::monotonic_now();
    map = maps_.try_emplace(&module, symbolizer_, module, began + time_for_unread_files_).first;
    time_for_unread_files_ -= os::monotonic_now() - began;
    map_memory_ += map->second.memory();
  }
  const std::optional<Function> named =
      map != maps_.end() && stored.size == 1 ? map->second.function_at(stored.start) : std::nullopt;
  return named ? Function{stored.module, named->start, named->size, named->name} : stored;
}

Function CodeCache::with_late_name(Module& module, const Function& stored) {
  if (module.kind == ModuleKind::jit) return with_name_from_map(module, stored);
  const auto [found, first] = symbols_.try_emplace(&module);
  ModuleSymbols& symbols = found->second;
  if (first) {
    symbols.first_reading = module.pending || code::has_inode_identity(module);
    if (symbols.first_reading) symbols.id = open_unread_file(module);
    // A build ID may lead to a debug file though the program is gone.
    if (symbols.id == 0 &&
        (!symbols.first_reading || (time_for_unread_files_ > 0 && !build_id_of(module).empty()))) {
      symbols.first_reading = false;
      symbols.id = open_new_symbols(module);
    }
  }
  if (symbols.id == 0) return stored;
  const code::Lookup lookup{.offset = stored.start, .address = address_in_name(stored)};
  const code::Names names = symbolizer_.name(symbols.id, {&lookup, 1}, code::Wait::until_done);
  const Function* named = names.of(0);
  if (named != nullptr && symbols.first_reading)
    return {stored.module, named->start, named->size, named->name, named->named};
  // A name that covers only some of the stored code would be wrong for the rest.
  if (named == nullptr || !named->named || named->start + named->size < stored.start + stored.size)
    return stored;
  return {stored.module, named->start, named->size, named->name};
}

}  // namespace pmc::query
