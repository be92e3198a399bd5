// SPDX-License-Identifier: GPL-2.0-or-later
// jitter_cost DIR prints the bytes a sample that the last run's windows take: as they are, and with
// each weight drawn from 50 to 150% of 3 million, as the module's are. cpu-clock's are all equal.
#include <fmt/core.h>

#include <random>

#include "store/codec/weight_steps.h"
#include "store/local/local_scan.h"

namespace {

using namespace pmc;
using namespace pmc::store;

constexpr std::uint64_t kPeriod = 3'000'000;

Amount jittered(std::uint64_t samples, std::mt19937_64& random) {
  Amount amount;
  while (amount.samples < samples) {
    const std::uint64_t weight = kPeriod / 2 + random() % kPeriod;
    amount += {1, weight, static_cast<double>(weight * weight)};
  }
  return amount;
}

void jitter(Scan& scan, Summary& summary, Detail& detail, std::mt19937_64& random) {
  for (Group& group : summary.groups) group.amount = jittered(group.amount.samples, random);
  for (Group& group : detail.groups) group.amount = {};
  for (Row& row : detail.rows) {
    const Amount amount = jittered(row.samples, random);
    row.total = amount.total;
    row.squares = amount.squares;
    detail.groups[row.group].amount += amount;
  }
  std::vector<Id> module_codes;
  for (const Group& group : detail.groups) {
    const Function function = scan.function(group.key.code).function;
    module_codes.push_back(module_code(function.module, function.named));
  }
  round_weights(detail, module_codes);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  LocalScan reader(argv[1]);
  const RunId run = reader.runs().back().id;
  std::mt19937_64 random(run);
  double samples = 0;
  double as_they_are = 0;
  double with_jitter = 0;
  for (const WindowSpan& hour : reader.hours()) {
    for (const WindowSpan& window : hour.run == run ? reader.windows(hour) : std::vector<WindowSpan>()) {
      Summary summary = reader.summary(window.id);
      Detail detail = reader.detail(window.id, Depth::stacks);
      const auto size = [&] {
        return static_cast<double>(encode_summary(summary).size() + encode_detail(detail).size());
      };
      for (const Group& group : summary.groups) samples += static_cast<double>(group.amount.samples);
      as_they_are += size();
      jitter(reader, summary, detail, random);
      with_jitter += size();
    }
  }
  fmt::print("{} {}\n", as_they_are / samples, with_jitter / samples);
  return 0;
}
