// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/table_requests.h"

#include <algorithm>

namespace pmc::code {

bool is_file_identity(std::string_view identity) {
  constexpr std::size_t kLongestDigits = 160;
  const auto is_hash = [&](std::string_view prefix) {
    return identity.starts_with(prefix) && identity.size() > prefix.size() &&
           identity.size() <= prefix.size() + kLongestDigits &&
           identity.find_first_not_of("0123456789abcdef+", prefix.size()) == std::string::npos;
  };
  return is_hash(kBuildIdPrefix) || is_hash("xxh128:");
}

bool TablesReply::well_formed() const {
  constexpr std::size_t kLongestDamage = 256;
  return (identity.empty() || is_file_identity(identity)) && damage.size() <= kLongestDamage &&
         std::ranges::all_of(damage, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

}  // namespace pmc::code
