// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/code_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text/fields.h"

namespace pmc::query {
namespace {

constexpr std::size_t kMostLineProblems = 3;

/// A debug file does not tell where its code lay in the original. But a nameless function with a
/// size was stored under its link-time address, which does. Otherwise it returns 0.
std::uint64_t address_in_name(const Function& stored) {
  const std::size_t digits = stored.name.rfind("+0x");
  if (stored.size == 0 || digits == std::string::npos) return 0;
  return text::as_number<std::uint64_t>(stored.name.substr(digits + 3), 16).value_or(0);
}

}  // namespace

const lines::SourceLocation& CodeCache::at(const Module& module, std::uint64_t offset) {
  const auto [found, first] = lines_.try_emplace(&module);
  auto& [opened, locations] = found->second;
  if (first && traits_of(module.kind).has_lines) opened = symbolizer_.open_lines(module);
  const auto [location, added] = locations.try_emplace(offset);
  if (added && opened.id != 0 && opened.problem.empty())
    location->second = std::move(symbolizer_.locate(opened.id, {&offset, 1}).front());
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
  lines_.clear();
  symbols_.clear();
}

Function CodeCache::with_late_name(const Module& module, const Function& stored) {
  const auto [found, first] = symbols_.try_emplace(&module);
  if (first) found->second = symbolizer_.open_symbols(module, false);
  if (found->second == 0) return stored;
  const code::Lookup lookup{.offset = stored.start, .address = address_in_name(stored)};
  const code::Names names = symbolizer_.name(found->second, {&lookup, 1});
  const Function* named = names.of(0);
  // A name that covers only some of the stored code would be wrong for the rest.
  if (named == nullptr || !named->named || named->start + named->size < stored.start + stored.size)
    return stored;
  return {stored.module, named->start, named->size, named->name};
}

}  // namespace pmc::query
