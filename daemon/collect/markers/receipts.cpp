// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/markers/receipts.h"

#include <algorithm>
#include <utility>

namespace pmc::markers {
namespace {

constexpr std::size_t kMostReceipts = 4096;

/// The sampler may move a marker's time, to keep its windows in order.
bool same_sending(const Marker& a, const Marker& b) {
  return a.pid == b.pid && a.uid == b.uid && a.name == b.name && a.value == b.value;
}

}  // namespace

Delivery Receipts::hold(Delivery delivery) {
  const std::lock_guard lock(mutex_);
  for (Receipt& receipt : std::exchange(delivery.receipts, {})) {
    // Whoever may not cut windows may not make them come sooner either.
    if (!receipt.marker.trusted || owed_.size() >= kMostReceipts) {
      receipt.waiter->answer(Answer::with_next_window);
    } else {
      receipt.waiter->answer(Answer::pending);
      owed_.push_back(std::move(receipt));
    }
  }
  return delivery;
}

void Receipts::answer(const std::vector<Marker>& markers, bool stored) {
  const std::lock_guard lock(mutex_);
  for (const Marker& marker : markers) {
    const auto owed =
        std::ranges::find_if(owed_, [&](const Receipt& each) { return same_sending(each.marker, marker); });
    if (owed == owed_.end()) continue;
    owed->waiter->answer(stored ? Answer::done : Answer::not_stored);
    // Markers keep their order, so those before it were dropped on the way.
    for (auto earlier = owed_.begin(); earlier != owed; ++earlier)
      earlier->waiter->answer(Answer::not_stored);
    owed_.erase(owed_.begin(), std::next(owed));
  }
}

void Receipts::abandon() {
  const std::lock_guard lock(mutex_);
  for (const Receipt& receipt : std::exchange(owed_, {})) receipt.waiter->answer(Answer::not_stored);
}

}  // namespace pmc::markers
