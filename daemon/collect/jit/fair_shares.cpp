// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/fair_shares.h"

#include <algorithm>
#include <map>

namespace pmc::collect {
namespace {

/// Cuts the amounts down to their shares of the total.
void cut_to_shares(std::vector<std::size_t*> amounts, std::size_t total) {
  std::ranges::stable_sort(amounts, {}, [](const std::size_t* amount) { return *amount; });
  std::size_t left = amounts.size();
  for (std::size_t* amount : amounts) {
    *amount = std::min(*amount, total / left--);
    total -= *amount;
  }
}

}  // namespace

std::vector<std::size_t> fair_shares(std::span<const Claim> claims, std::size_t total) {
  struct User {
    std::size_t amount = 0;
    std::vector<std::size_t*> claims;
  };
  std::vector<std::size_t> shares(claims.size());
  std::map<std::uint32_t, User> users;
  std::size_t sum = 0;
  for (std::size_t i = 0; i < claims.size(); ++i) sum += shares[i] = std::min(claims[i].amount, total);
  if (sum <= total) return shares;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    User& user = users[claims[i].user];
    user.amount += shares[i];
    user.claims.push_back(&shares[i]);
  }
  std::vector<std::size_t*> amounts;
  for (auto& [id, user] : users) amounts.push_back(&user.amount);
  cut_to_shares(std::move(amounts), total);
  for (auto& [id, user] : users) cut_to_shares(std::move(user.claims), user.amount);
  return shares;
}

}  // namespace pmc::collect
