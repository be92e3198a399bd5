// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/outcomes.h"

#include "store/contents.h"

namespace pmc::query {

void Outcomes::add(const store::StoredOperation& operation) {
  const std::uint64_t count = operation.amount.samples;
  if (is_known(operation.key.outcome)) known += count;
  if (is_miss(operation.key.outcome)) missed += count;
  if (operation.key.timed) timed += count;
  cycles += operation.latency;
  waited += static_cast<double>(operation.latency) * quotient(operation.amount.total, count).value_or(0);
}

}  // namespace pmc::query
