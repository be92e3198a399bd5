// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/lines/line_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "code/lines/line_table.h"

namespace pmc::lines {
namespace {

constexpr std::size_t kMostProblems = 3;

}  // namespace

LineCache::LineCache(std::vector<std::string> debug_dirs) : debug_dirs_(std::move(debug_dirs)) {}

LineCache::~LineCache() = default;

const SourceLocation& LineCache::at(const Module& module, std::uint64_t offset) {
  const auto [found, opened] = modules_.try_emplace(&module);
  ModuleLines& cached = found->second;
  if (opened && module.kind == ModuleKind::file) {
    const symbols::Build build = symbols::find_build(module, debug_dirs_);
    cached.table = std::make_unique<LineTable>(module, build);
    cached.refused = !build.code;
  }
  const auto [place, added] = cached.places.try_emplace(offset);
  if (added && cached.table) place->second = cached.table->at(offset);
  return place->second;
}

std::vector<std::string> LineCache::problems() const {
  std::vector<std::tuple<bool, std::size_t, std::string>> ranked;
  bool fileless = false;
  for (const auto& [module, cached] : modules_) {
    fileless = fileless || (!cached.table && module->kind != ModuleKind::unsampled);
    if (!cached.table || cached.table->problem().empty()) continue;
    ranked.emplace_back(cached.refused, cached.places.size(), cached.table->problem());
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<std::string> problems;
  for (std::size_t index = 0; index < std::min(ranked.size(), kMostProblems); ++index) {
    problems.push_back("no source lines: " + std::get<std::string>(ranked[index]));
  }
  if (ranked.size() > kMostProblems) {
    problems.push_back(
        fmt::format("no source lines for {} more; --module NAME tells why", ranked.size() - kMostProblems));
  }
  if (fileless)
    problems.emplace_back("code that is in no file, like the kernel's or a JIT's, has no source lines");
  return problems;
}

}  // namespace pmc::lines
