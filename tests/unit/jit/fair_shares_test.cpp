// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/fair_shares.h"

#include "unit/catch.h"

namespace pmc::collect {

TEST_CASE("a budget is divided by user, and then among each user's claims") {
  using Shares = std::vector<std::size_t>;
  const auto divide = [](const std::vector<Claim>& claims) { return fair_shares(claims, 100); };
  CHECK(divide({{1, 30}, {2, 70}}) == Shares{30, 70});
  CHECK(divide({{1, 500}, {1, 10}, {1, SIZE_MAX}}) == Shares{45, 10, 45});
  CHECK(divide({{1, 20}, {1, 20}, {1, 20}, {1, 20}, {1, 20}, {2, 50}}) == Shares{10, 10, 10, 10, 10, 50});
  CHECK(divide({{1, 90}, {2, 90}, {2, 5}, {3, 20}}) == Shares{40, 35, 5, 20});
}

}  // namespace pmc::collect
