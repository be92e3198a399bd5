// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a report's rows apart where one build has several functions of one name, such as two static ones.
#pragma once

#include <map>
#include <vector>

#include "query/keys.h"

namespace pmc::query {

/// Which names are shared is only known after a scan. So during it, each function of each build gets rows
/// of its own, and those that need not be apart are joined afterwards.
class Namesakes {
 public:
  explicit Namesakes(const Keys& keys) : keys_(keys) {}

  /// Whether rows by these keys are of functions.
  [[nodiscard]] bool matter() const;
  /// Adds a label that tells the hit's function from all others.
  void mark(const Hit& hit, std::vector<Label>& labels);
  /// Takes the marks off, and leaves each distinct row once. Returns where each row went.
  std::vector<std::size_t> settle(std::vector<std::vector<Label>>& rows) const;

 private:
  const Keys& keys_;
  std::map<std::tuple<const Module*, std::uint64_t, std::string_view>, std::int64_t> marks_;
  std::vector<const Code*> codes_;  ///< By mark.
};

}  // namespace pmc::query
