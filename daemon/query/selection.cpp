// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/selection.h"

#include "base/text/pattern.h"

#include <fmt/core.h>

#include <algorithm>

namespace pmc::query {
namespace {

constexpr std::size_t kBuildLabelLength = 12;

template <typename Test>
bool any_or_empty(const std::vector<std::string>& patterns, const Test& test) {
  return patterns.empty() || std::ranges::any_of(patterns, test);
}

std::string_view without_scheme(std::string_view identity) {
  return identity.substr(identity.find(':') + 1);
}

}  // namespace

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

bool matches_name(const std::vector<std::string>& patterns, std::string_view name) {
  return any_or_empty(patterns,
                      [&](std::string_view pattern) { return text::matches_pattern(pattern, name); });
}

bool matches_event(const std::vector<std::string>& patterns, std::string_view name) {
  // "cycles" also asks for "cycles:u", which is all that an ordinary user may have been given.
  return matches_name(patterns, name) || matches_name(patterns, name.substr(0, name.rfind(':')));
}

bool matches_module(const std::vector<std::string>& patterns, const Module& module) {
  return any_or_empty(patterns, [&](std::string_view pattern) {
    if (text::matches_pattern(pattern, module.name) || (!module.path.empty() && pattern == module.path))
      return true;
    const std::size_t at = pattern.rfind('@');
    return at != std::string_view::npos && text::matches_pattern(pattern.substr(0, at), module.name) &&
           without_scheme(module.identity).starts_with(pattern.substr(at + 1));
  });
}

bool matches_function(const std::vector<std::string>& patterns, std::string_view name) {
  return any_or_empty(patterns, [&](std::string_view pattern) {
    return text::matches_pattern(pattern, name) || text::matches_pattern(pattern, without_parameters(name));
  });
}

bool matches_cgroup(const std::vector<std::string>& patterns, std::string_view path) {
  return any_or_empty(patterns, [&](std::string pattern) {
    constexpr std::string_view kMount = "/sys/fs/cgroup";
    if (pattern.starts_with(kMount)) pattern.erase(0, kMount.size());
    if (!pattern.starts_with('/') && !pattern.starts_with('*')) pattern.insert(pattern.begin(), '/');
    if (pattern.ends_with('/')) pattern.pop_back();
    return text::matches_pattern(pattern, path) || text::matches_pattern(pattern + "/*", path);
  });
}

std::string build_label(const Module& module) {
  return std::string(without_scheme(module.identity).substr(0, kBuildLabelLength));
}

std::string describe(const Filter& filter) {
  std::string words;
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) words.append(words.empty() ? "" : " ").append(flag).append(value);
  };
  for (const std::uint32_t pid : filter.pids) add("--pid ", {std::to_string(pid)});
  add("--process ", filter.processes);
  add("--module ", filter.modules);
  add("--function ", filter.functions);
  add("--cgroup ", filter.cgroups);
  add("--container ", filter.containers);
  return words;
}

}  // namespace pmc::query
