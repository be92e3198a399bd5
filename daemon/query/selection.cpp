// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/selection.h"

#include "base/model/error.h"
#include "base/text/pattern.h"
#include "events/spec.h"

#include <algorithm>

namespace pmc::query {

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

}  // namespace pmc::query
