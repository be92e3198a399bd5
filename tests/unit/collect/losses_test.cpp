// SPDX-License-Identifier: GPL-2.0-or-later
#include <random>

#include "collect/source/perf_decode.h"
#include "collect/source/perf_losses.h"
#include "unit/catch.h"

namespace pmc::source {
namespace {

std::vector<std::uint64_t> lost_by_event(RingLosses& losses) {
  std::vector<Record> records;
  losses.report(1, records);
  std::vector<std::uint64_t> lost(3);
  for (const Record& record : records)
    lost.at(std::get<Loss>(record).event) += std::get<Loss>(record).samples;
  return lost;
}

}  // namespace

TEST_CASE("a ring's loss is shared by the samples that filled it") {
  RingLosses losses(3);
  for (const std::uint16_t event : {0, 2, 2, 2}) losses.take_sample(0, event);
  losses.take_sample(1, 1);
  losses.take_loss(0, 1, 100);
  CHECK(lost_by_event(losses) == std::vector<std::uint64_t>{25, 0, 75});
  losses.take_loss(0, 1, 7);
  CHECK(lost_by_event(losses) == std::vector<std::uint64_t>{0, 7, 0});
  for (int i = 0; i < 9; ++i) losses.take_other(1);
  losses.take_loss(1, 1, 1000);
  CHECK(lost_by_event(losses) == std::vector<std::uint64_t>{0, 100, 0});
}

TEST_CASE("the shares of a ring's loss add up to it") {
  std::mt19937 random(1);
  RingLosses losses(3);
  for (int round = 0; round < 1000; ++round) {
    for (unsigned left = random() % 9; left > 0; --left) losses.take_sample(0, random() % 3);
    const std::uint64_t records = random() % 50;
    losses.take_loss(0, 0, records);
    const std::vector<std::uint64_t> lost = lost_by_event(losses);
    REQUIRE(lost[0] + lost[1] + lost[2] == records);
  }
}

TEST_CASE("a count's leap by half of its counter's range, or all of it, is no advance") {
  constexpr std::uint64_t kHalf = 1ULL << 47U;
  CHECK(count_advance(5, 5 + (1ULL << 45U)) == 1ULL << 45U);
  CHECK(count_advance(5, kHalf + 12) == 7U);
  CHECK(count_advance(5, 2 * kHalf + 12) == 7U);
  CHECK(!count_advance(5, kHalf + 2));
}

}  // namespace pmc::source
