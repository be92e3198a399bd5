// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_merger.h"

#include <algorithm>
#include <utility>

#include "collect/aggregate/footprint.h"

namespace pmc::collect {

std::optional<Window> WindowMerger::add(Window piece, Nanos length) {
  const bool marked = std::ranges::any_of(piece.markers, &Marker::trusted);
  const std::size_t bytes = aggregate::bytes_of(piece);
  bytes_ += bytes;
  if (open_) {
    merge(*open_, std::move(piece));
  } else {
    open_ = std::move(piece);
  }
  const bool full = bytes_ + bytes > aggregate::kFullWindowBytes;  // Another such piece would not fit.
  const bool due = marked || open_->duration >= length - length / 20 || full;
  return due ? flush() : std::nullopt;
}

std::optional<Window> WindowMerger::flush() {
  bytes_ = 0;
  return std::exchange(open_, std::nullopt);
}

std::optional<Nanos> WindowMerger::open_since() const {
  return open_ ? std::optional(open_->monotonic_from) : std::nullopt;
}

}  // namespace pmc::collect
