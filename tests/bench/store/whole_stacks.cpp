// SPDX-License-Identifier: GPL-2.0-or-later
// whole_stacks DIR prints what the store's first window keeps: the share of its samples that have their whole
// stack, the share that have their direct caller, and the mean number of callers that a sample has.
#include <fmt/core.h>

#include "store/local/local_scan.h"

int main(int argc, char** argv) {
  using namespace pmc::store;
  if (argc != 2) return 2;
  LocalScan reader(argv[1]);
  const Detail detail = reader.detail(reader.hours().front().id, Depth::stacks);
  const auto& [sites, nodes] = detail.stacks;
  double samples = 0;
  double whole = 0;
  double with_caller = 0;
  double callers = 0;
  for (const Row& row : detail.rows) {
    const auto own = static_cast<double>(row.samples);
    samples += own;
    bool folded = false;
    for (std::uint32_t node = row.stack; node >= kStackRoots; node = nodes[node].parent) {
      const bool known = sites[nodes[node].frame].function != 0;
      folded = folded || !known;
      callers += known ? own : 0;
      with_caller += known && node == row.stack ? own : 0;
    }
    whole += folded ? 0 : own;
  }
  fmt::print("{} {} {}\n", whole / samples, with_caller / samples, callers / samples);
  return 0;
}
