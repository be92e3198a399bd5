// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/orderer.h"

#include <algorithm>

namespace pmc::source {

// Records are large, so they stay where they came and only their keys are sorted.
void Orderer::add(std::vector<Record> records) {
  const std::size_t count = records.size();
  const std::size_t batch = first_batch_ + batches_.size();
  batches_.push_back({std::move(records), count});
  for (Record& record : batches_.back().records) keys_.push_back({time_of(record), &record, batch});
  const auto earlier = [](const Key& a, const Key& b) { return a.time < b.time; };
  const auto fresh = keys_.end() - static_cast<std::ptrdiff_t>(count);
  // Each ring's records are in order already, so it is enough to merge neighbouring runs until one is left.
  for (bool merged = true; merged;) {
    merged = false;
    for (auto first = fresh; first != keys_.end();) {
      const auto middle = std::is_sorted_until(first, keys_.end(), earlier);
      const auto last = std::is_sorted_until(middle, keys_.end(), earlier);
      std::inplace_merge(first, middle, last, earlier);
      merged = merged || last != keys_.end();
      first = last;
    }
  }
  std::inplace_merge(keys_.begin(), fresh, keys_.end(), earlier);
}

void Orderer::release(Nanos limit, const Visitor& visit) {
  auto key = keys_.begin();
  for (; key != keys_.end() && key->time < limit; ++key) {
    visit(*key->record, key->time < released_);
    Held& held = batches_[key->batch - first_batch_];
    if (--held.waiting == 0) held.records = std::vector<Record>();
  }
  keys_.erase(keys_.begin(), key);
  released_ = std::max(released_, limit);
  for (; !batches_.empty() && batches_.front().waiting == 0; ++first_batch_) batches_.pop_front();
}

}  // namespace pmc::source
