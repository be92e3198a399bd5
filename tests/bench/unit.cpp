// SPDX-License-Identifier: GPL-2.0-or-later
// Something for a compiler to do for a few seconds.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
int count(const std::map<std::string, std::string>& all, const std::string& pattern) {
  const std::regex wanted(pattern);
  return std::count_if(all.begin(), all.end(),
                       [&](auto& one) { return std::regex_search(one.second, wanted); });
}
