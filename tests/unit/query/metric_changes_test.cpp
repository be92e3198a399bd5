// SPDX-License-Identifier: GPL-2.0-or-later
// Comparing derived metrics, on made-up stores.
#include <random>

#include "query/compare/comparison.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

/// In each of `windows`, `stall` takes `cpi` cycles for an instruction, give or take `wander`, and `work`
/// one.
void record_cpi(const std::string& dir, double cpi, double wander, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Window> windows;
  for (int window = 0; window < 10; ++window) {
    const double load = std::uniform_real_distribution(2000.0, 6000.0)(random);
    const double cycles = load * cpi * (1 + wander * std::normal_distribution()(random));
    const auto drawn = [&](double mean) { return std::poisson_distribution<std::uint64_t>(mean)(random); };
    windows.push_back(window_of(kMidnight + window * kWindow, {{"stall", drawn(cycles)},
                                                               {"stall", drawn(load), 1000, "instructions"},
                                                               {"work", drawn(load)},
                                                               {"work", drawn(load), 1000, "instructions"}}));
  }
  record(dir, windows);
}

/// By row.
std::map<std::string, query::MetricChange> cpi_changes(double before, double after, double wander,
                                                       unsigned seed) {
  const TempDir first;
  const TempDir second;
  record_cpi(first.path(), before, wander, 2 * seed);
  record_cpi(second.path(), after, wander, 2 * seed + 1);
  query::History base({.dirs = {first.path()}}, kMidnight);
  query::History now({.dirs = {second.path()}}, kMidnight);
  std::map<std::string, query::MetricChange> changes;
  for (const auto& [labels, of_row] : query::compare(base, now, {.by = {"function"}}).row_metrics)
    changes[joined(labels)] = of_row.at(0);
  return changes;
}

}  // namespace

TEST_CASE("a metric that rose by a tenth is marked, though the load varies threefold") {
  const auto changes = cpi_changes(2, 2.2, 0, 1);
  CHECK(changes.at("app stall").base.value == Approx(2).epsilon(0.03));
  CHECK(changes.at("app stall").now.value == Approx(2.2).epsilon(0.03));
  CHECK(changes.at("app stall").significant);
  CHECK_FALSE(changes.at("app work").significant);
}

TEST_CASE("a metric that wanders from window to window is not marked for that") {
  int marked = 0;
  for (unsigned seed = 1; seed <= 20; ++seed)
    marked += cpi_changes(2, 2, 0.2, seed).at("app stall").significant ? 1 : 0;
  CHECK(marked <= 2);
}

}  // namespace made_up
