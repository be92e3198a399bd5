// SPDX-License-Identifier: GPL-2.0-or-later
// Divides a budget max-min fairly: those who claim little get it all, and the others get equal parts.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pmc::collect {

struct Claim {
  std::uint32_t user = 0;
  std::size_t amount = 0;
};

/// A share for each claim. The total is divided among users, and then among the claims of each. Where equal
/// claims cannot get equal shares, the later ones get more.
std::vector<std::size_t> fair_shares(std::span<const Claim> claims, std::size_t total);

}  // namespace pmc::collect
