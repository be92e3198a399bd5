// SPDX-License-Identifier: GPL-2.0-or-later
#include "web/feed.h"

#include "base/model/error.h"

namespace pmc::web {
namespace {

constexpr std::size_t kMostEntriesBehind = 500'000;

std::size_t entries_of(const Window& window) {
  constexpr std::size_t kForItself = 100;
  return kForItself + window.counts.size() + window.frames.size();
}

}  // namespace

Feed::Tap::Tap(Feed& feed) : feed_(feed) {
  const std::lock_guard lock(feed_.mutex_);
  feed_.taps_.push_back(this);
}

Feed::Tap::~Tap() {
  const std::lock_guard lock(feed_.mutex_);
  feed_.taps_.remove(this);
}

std::shared_ptr<const Feed::Piece> Feed::Tap::next(Nanos patience) {
  std::unique_lock lock(feed_.mutex_);
  feed_.offered_.wait_for(lock, std::chrono::nanoseconds(patience), [this] { return !waiting_.empty(); });
  if (overrun_) throw Error("samples came faster than this request could take them", "sample less often");
  if (waiting_.empty()) return nullptr;
  std::shared_ptr<const Piece> piece = std::move(waiting_.front());
  waiting_.pop_front();
  entries_ -= entries_of(piece->window);
  return piece;
}

void Feed::offer(const Run& run, const Window& window) {
  const std::lock_guard lock(mutex_);
  if (taps_.empty()) return;
  const auto piece = std::make_shared<const Piece>(Piece{run, window});
  for (Tap* tap : taps_) {
    tap->overrun_ = tap->overrun_ || tap->entries_ > kMostEntriesBehind;
    if (tap->overrun_) continue;
    tap->waiting_.push_back(piece);
    tap->entries_ += entries_of(window);
  }
  offered_.notify_all();
}

}  // namespace pmc::web
