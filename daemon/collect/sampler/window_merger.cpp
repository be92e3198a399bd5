// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_merger.h"

#include <algorithm>
#include <utility>

#include "collect/aggregate/aggregator.h"

namespace pmc::collect {

std::optional<Window> WindowMerger::add(Window piece, Nanos length) {
  const bool marked = std::ranges::any_of(piece.markers, &Marker::trusted);
  // A function's name takes the room of several counts.
  entries_ += piece.counts.size() + piece.frames.size() + 4 * (piece.functions.size() + piece.tasks.size());
  entries_ += 2 * piece.operations.size();
  for (const Stack& stack : piece.stacks) entries_ += 1 + stack.frames.size() / 8;
  if (open_) {
    merge(*open_, std::move(piece));
  } else {
    open_ = std::move(piece);
  }
  const bool due =
      marked || open_->duration >= length - length / 20 || entries_ >= aggregate::Aggregator::kMostEntries;
  return due ? flush() : std::nullopt;
}

std::optional<Window> WindowMerger::flush() {
  entries_ = 0;
  return std::exchange(open_, std::nullopt);
}

std::optional<Nanos> WindowMerger::open_since() const {
  return open_ ? std::optional(open_->monotonic_from) : std::nullopt;
}

}  // namespace pmc::collect
