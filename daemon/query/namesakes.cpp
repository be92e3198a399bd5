// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/namesakes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "base/model/index.h"
#include "query/code_cache.h"
#include "query/selection.h"

namespace pmc::query {
namespace {

using ScopedName = std::pair<std::string_view, std::string_view>;

/// Each source file of an interpreted program is a module, and its functions are told from those of the
/// others.
bool is_interpreted(const Code& code) {
  return code.module->kind == ModuleKind::interpreted;
}

const std::string& program_of(const Code& code) {
  return is_interpreted(code) ? code.module->name : code.module->identity;
}

/// Empty if the file is unknown. An interpreted function tells its own, with no file to read.
std::string_view file_tag(const Code& code, bool reads_files) {
  if (!reads_files && !is_interpreted(code)) return "";
  const auto& source = code.lines->at(*code.module, code.start);
  return (source.inlined.empty() ? source.line : source.inlined.front().called_at).short_file;
}

std::string start_tag(const Code& code) {
  return is_interpreted(code) ? fmt::format("{}:{}", file_tag(code, false), code.start)
                              : fmt::format("0x{:x}", code.start);
}

/// The name and the tag, which is empty if there is none.
std::pair<std::string, std::string> split_tag(const std::string& name) {
  const std::size_t open = name.rfind(" [");
  if (open == std::string::npos || !name.ends_with(']')) return {name, ""};
  return {name.substr(0, open), name.substr(open + 2, name.size() - open - 3)};
}

/// The names that one program has in two places, each with its scope.
std::set<ScopedName> shared_names(std::span<const ScopedCode> functions) {
  std::set<ScopedName> shared;
  std::vector<const ScopedCode*> firsts;
  Index index;
  for (const ScopedCode& function : functions) {
    if (function.code == nullptr) continue;
    const Code& code = *function.code;
    const std::hash<std::string> hash;
    const std::size_t first =
        index.find_or_add(mix(hash(code.name), hash(program_of(code))), [&](std::uint32_t known) {
          const auto& [other, scope] = *firsts[known];
          return other->name == code.name && program_of(*other) == program_of(code) &&
                 scope == function.scope;
        });
    if (first == firsts.size()) firsts.push_back(&function);
    const Code& other = *firsts[first]->code;
    if (telling_start(other) != telling_start(code) ||
        (is_interpreted(code) && other.module->path != code.module->path))
      shared.emplace(code.name, function.scope);
  }
  return shared;
}

}  // namespace

bool is_known_by_start(const Code& code) {
  return code.named && !code.folded && traits_of(code.module->kind).lasting_offsets;
}

std::uint64_t telling_start(const Code& code) {
  const bool goes_by_name = is_interpreted(code) &&
                            code.module->identity.find(kQualifiedScheme) != std::string::npos &&
                            !code.name.ends_with('>');
  return goes_by_name || code.module->kind == ModuleKind::jit ? 0 : code.start;
}

std::map<std::size_t, std::string> namesake_tags(std::span<const ScopedCode> functions, bool reads_files) {
  const std::set<ScopedName> shared = shared_names(functions);
  // By name, scope, build and file: the index of each function, and its start.
  std::map<std::array<std::string_view, 4>, std::map<std::size_t, std::uint64_t>> groups;
  for (std::size_t index = 0; index < functions.size(); ++index) {
    const auto& [code, scope] = functions[index];
    if (code == nullptr || !shared.contains({code->name, scope})) continue;
    groups[{code->name, scope, code->module->identity, file_tag(*code, reads_files)}][index] =
        telling_start(*code);
  }
  std::map<std::size_t, std::string> tags;
  for (const auto& [key, starts] : groups) {
    const auto differ = [](const auto& a, const auto& b) { return a.second != b.second; };
    const bool by_file = !key.back().empty() && std::ranges::adjacent_find(starts, differ) == starts.end();
    for (const auto& [index, start] : starts)
      tags[index] = by_file ? std::string(key.back()) : start_tag(*functions[index].code);
  }
  return tags;
}

std::string name_with_tag(std::string_view name, std::string_view tag) {
  return fmt::format("{} [{}]", name, tag);
}

std::string name_with_start(std::string_view name, const Code& code) {
  return name_with_tag(name, start_tag(code));
}

std::string without_tag(const std::string& name) {
  const auto [plain, tag] = split_tag(name);
  const bool ours =
      tag.starts_with("0x") || (tag.find('.') != std::string::npos && !tag.starts_with("clone "));
  return ours ? plain : name;
}

bool is_named_by(const std::string& pattern, const Code& code, bool reads_files) {
  if (matches_function(pattern, code.name)) return true;
  if (code.name.ends_with(kSharedSuffix) &&
      matches_function(pattern, code.name.substr(0, code.name.size() - kSharedSuffix.size())))
    return true;
  const auto [name, tag] = split_tag(pattern);
  return !tag.empty() && matches_function(name, code.name) &&
         (tag == start_tag(code) || tag == file_tag(code, reads_files));
}

bool NamesakeRows::matter() const {
  return std::ranges::any_of(keys_, [](const Key* key) { return names_function(*key); });
}

void NamesakeRows::mark(const Hit& hit, std::vector<Label>& labels) {
  const Code& code = *hit.code;
  if (!is_known_by_start(code)) return;
  const std::uint32_t mark = marks_.find_or_add(
      mix(mix(std::hash<std::string>()(code.name), std::bit_cast<std::uintptr_t>(code.module)), code.start),
      [&](std::uint32_t known) {
        const Code& other = *functions_[known].code;
        return other.module == code.module && other.start == code.start && other.name == code.name;
      });
  if (mark == functions_.size()) functions_.push_back({&code, program_of(code)});
  labels.emplace_back(std::int64_t{mark});
}

std::vector<std::uint32_t> NamesakeRows::settle(std::vector<std::vector<Label>>& rows) {
  marks_ = {};
  const std::vector<ScopedCode> functions = std::move(functions_);
  const std::map<std::size_t, std::string> tags = namesake_tags(functions, false);
  std::vector<std::uint32_t> numbers;
  std::size_t kept = 0;
  Index index;
  for (std::vector<Label>& labels : rows) {
    if (labels.size() > keys_.size()) {
      const auto mark = static_cast<std::size_t>(std::get<std::int64_t>(labels.back()));
      labels.pop_back();
      const Code& code = *functions[mark].code;
      if (tags.contains(mark)) rename_function(keys_, code, name_with_tag(code.name, tags.at(mark)), labels);
    }
    numbers.push_back(
        index.find_or_add(hash_of(labels), [&](std::uint32_t known) { return rows[known] == labels; }));
    if (numbers.back() == kept) rows[kept++].swap(labels);
  }
  rows.resize(kept);
  return numbers;
}

}  // namespace pmc::query
