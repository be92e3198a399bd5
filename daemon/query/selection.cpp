// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/selection.h"

#include "base/model/error.h"
#include "base/text/pattern.h"
#include "events/spec.h"

#include <algorithm>

namespace pmc::query {
namespace {

constexpr std::size_t kBuildLabelLength = 12;

std::string_view without_scheme(std::string_view identity) {
  return identity.substr(identity.find(':') + 1);
}

}  // namespace

std::vector<std::string> parse_list(std::string_view list) {
  std::vector<std::string> parts = events::split_outside_slashes(list, ',');
  if (parts.empty()) throw UsageError("the list is empty", "name at least one");
  return parts;
}

std::string_view without_parameters(std::string_view name) {
  const std::size_t close = name.rfind(')');
  // What may follow them is " const" or " [clone .cold]", but not the rest of "main.(*Server).Serve".
  if (close == std::string_view::npos || (close + 1 < name.size() && name[close + 1] != ' ')) return name;
  int depth = 0;
  for (std::size_t place = close; place > 0; --place) {
    depth += static_cast<int>(name[place] == ')') - static_cast<int>(name[place] == '(');
    if (depth == 0) return name.substr(0, place);
  }
  return name;
}

bool matches_event(const std::vector<std::string>& patterns, std::string_view name) {
  // "cycles" also asks for "cycles:u", which is all that an ordinary user may have been given.
  return patterns.empty() || std::ranges::any_of(patterns, [&](std::string_view pattern) {
           return text::matches_pattern(pattern, name) ||
                  text::matches_pattern(pattern, name.substr(0, name.rfind(':')));
         });
}

bool matches_function(std::string_view pattern, std::string_view name) {
  return text::matches_pattern(pattern, name) || text::matches_pattern(pattern, without_parameters(name));
}

bool matches_module(std::string_view pattern, const Module& module) {
  if (text::matches_pattern(pattern, module.name) || (!module.path.empty() && pattern == module.path))
    return true;
  const std::size_t at = pattern.rfind('@');
  return at != std::string_view::npos && text::matches_pattern(pattern.substr(0, at), module.name) &&
         matches_build(pattern.substr(at + 1), module);
}

bool matches_build(std::string_view start, const Module& module) {
  return without_scheme(module.identity).starts_with(start);
}

std::string build_label(const Module& module) {
  return std::string(without_scheme(module.identity).substr(0, kBuildLabelLength));
}

}  // namespace pmc::query
