// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/path_ends.h"

#include <algorithm>

namespace pmc::text {
namespace {

std::string_view take_last_part(std::string_view& path) {
  const std::size_t slash = path.rfind('/');
  const std::string_view part = path.substr(slash + 1);
  path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  return part;
}

}  // namespace

std::size_t common_end(std::string_view a, std::string_view b) {
  std::size_t parts = 0;
  while (!a.empty() && !b.empty() && take_last_part(a) == take_last_part(b)) ++parts;
  return parts;
}

std::string_view last_parts(std::string_view path, std::size_t count) {
  std::string_view front = path;
  std::string_view part;
  for (std::size_t parts = 0; parts < count; ++parts) {
    if (front.empty()) return path;
    part = take_last_part(front);
  }
  return part.data() == nullptr ? part : path.substr(static_cast<std::size_t>(part.data() - path.data()));
}

std::string_view shortest_end(std::string_view path, const std::vector<std::string>& others) {
  std::size_t shared = 0;
  for (const std::string& other : others) {
    if (other != path) shared = std::max(shared, common_end(path, other));
  }
  return last_parts(path, shared + 1);
}

}  // namespace pmc::text
