// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmc::text {

/// A JSON string of valid_utf8(bytes). It holds no '<', so it is safe inside a page's script element too.
std::string json_string(std::string_view bytes);

/// A JSON array of what `spell` makes of each item.
template <typename Items, typename Spell>
std::string json_array(const Items& items, const Spell& spell, std::string_view separator = ", ") {
  std::string array = "[";
  for (const auto& item : items) array.append(array.size() == 1 ? "" : separator).append(spell(item));
  return array + "]";
}

inline std::string json_strings(const std::vector<std::string>& texts) {
  return json_array(texts, json_string);
}

}  // namespace pmc::text
