// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/text/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

namespace pmc::text {
namespace {

constexpr std::size_t kLongestCompared = 200;

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    older.swap(last);
    last.swap(row);
  }
  return last[b.size()];
}

}  // namespace

std::string plain_spelling(std::string_view name) {
  std::string result(name);
  for (char& c : result) c = c == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string comma_list(const std::vector<std::string>& names) {
  return fmt::to_string(fmt::join(names, ", "));
}

std::vector<std::string> nearest(std::string_view typed, const std::vector<std::string>& known,
                                 std::size_t most) {
  const std::string wanted = plain_spelling(typed.substr(0, kLongestCompared));
  const std::size_t tolerance = 1 + wanted.size() / 4;
  std::set<std::pair<std::size_t, std::string>> ranked;
  for (const std::string& name : known) {
    const std::string candidate = plain_spelling(name.substr(0, kLongestCompared));
    const std::size_t distance = edit_distance(wanted, candidate);
    const bool part = wanted.size() >= 3 && candidate.find(wanted) != std::string::npos;
    if (distance <= tolerance || part) ranked.emplace(distance, name);
  }
  std::vector<std::string> names;
  for (const auto& [distance, name] : ranked) {
    if (names.size() < most) names.push_back(name);
  }
  return names;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& known,
                       const std::string& otherwise) {
  const std::vector<std::string> names = nearest(typed, known);
  if (names.empty()) return otherwise;
  std::string line = "did you mean " + names[0];
  for (std::size_t i = 1; i < names.size(); ++i) line += (i + 1 < names.size() ? ", " : " or ") + names[i];
  return line + "?";
}

}  // namespace pmc::text
