// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/range_layers.h"

#include <algorithm>
#include <array>

namespace pmc::symbols {
namespace {

/// Takes the next range and its aliases, and returns it under the best of their names.
SymbolRange take_best_alias(SortedRanges& ranges, const RangeLayers& layers) {
  SymbolRange best = ranges.take();
  std::array<std::uint32_t, 16> names{best.name};
  std::size_t count = 1;
  while (!ranges.empty() && ranges.front().start == best.start && ranges.front().size == best.size) {
    const std::uint32_t name = ranges.take().name;
    if (count == names.size() || name == names.at(count - 1)) continue;
    names.at(count++) = name;
    if (layers.is_better_alias(name, best.name)) best.name = name;
  }
  const bool shared =
      layers.are_different && std::any_of(names.begin(), names.begin() + count, [&](std::uint32_t name) {
        return name != best.name && layers.are_different(name, best.name);
      });
  if (best.name != SymbolRange::kNameless) best.name = (best.name & ~kWeakBit) | (shared ? kSharedBit : 0);
  return best;
}

/// A layer whose ranges may lie within each other, seen from an address that only rises.
class NestedRanges {
 public:
  NestedRanges(SortedRanges& ranges, const RangeLayers& layers) : ranges_(ranges), layers_(layers) {}

  /// The innermost range that holds the address, or null.
  const SymbolRange* at(std::uint64_t address) {
    constexpr std::ptrdiff_t kDeepest = 4096;
    while (next_start() <= address) {
      const SymbolRange range = take_best_alias(ranges_, layers_);
      close_before(range.start);
      if (open_.size() == kDeepest) open_.erase(open_.begin(), open_.begin() + kDeepest / 2);
      open_.push_back(range);
    }
    close_before(address);
    return open_.empty() ? nullptr : &open_.back();
  }
  [[nodiscard]] std::uint64_t next_start() const { return ranges_.front().start; }

 private:
  void close_before(std::uint64_t address) {
    while (!open_.empty() && open_.back().end() <= address) open_.pop_back();
  }

  SortedRanges& ranges_;
  const RangeLayers& layers_;
  std::vector<SymbolRange> open_;
};

class LayerSweep {
 public:
  explicit LayerSweep(RangeLayers& layers)
      : layers_(layers),
        stubs_(layers.stubs, layers),
        functions_(layers.functions, layers),
        bound_(layers.bounds.take()) {}

  /// What holds from `start` on, and how far.
  struct Stretch {
    std::uint64_t end = 0;
    bool known = false;
    std::uint32_t name = SymbolRange::kNameless;
  };

  Stretch from(std::uint64_t start) {
    const SymbolRange* stub = stubs_.at(start);
    std::uint64_t limit = stubs_.next_start();
    if (stub != nullptr) return {std::min(stub->end(), limit), true, stub->name};
    const SymbolRange* function = functions_.at(start);
    limit = std::min(limit, functions_.next_start());
    if (function != nullptr) return {std::min(function->end(), limit), true, function->name};

    const SymbolRange label = take_label(start);
    const bool bounded = reach_bound(start);
    limit = std::min({limit, layers_.labels.front().start, bounded ? bound_.end() : bound_.start});
    if (label.size != 0 && (bounded || !layers_.stripped))
      return {std::min(label.end(), limit), true, label.name & ~kSharedBit};
    return {limit, bounded};
  }

 private:
  /// The label that starts just there. Those within functions are passed over.
  SymbolRange take_label(std::uint64_t start) {
    SortedRanges& labels = layers_.labels;
    while (labels.front().start < start) labels.take();
    const SymbolRange label =
        labels.front().start == start ? take_best_alias(labels, layers_) : kNoMoreRanges;
    while (labels.front().start == start) labels.take();
    return label;
  }

  /// Moves on to the first bounds that end after the address, and returns whether they hold it.
  bool reach_bound(std::uint64_t address) {
    while (bound_.end() <= address) {
      while (layers_.bounds.front().start < bound_.end()) layers_.bounds.take();
      bound_ = layers_.bounds.take();
    }
    return bound_.holds(address);
  }

  RangeLayers& layers_;
  NestedRanges stubs_;
  NestedRanges functions_;
  SymbolRange bound_;
};

}  // namespace

void flatten_layers(RangeLayers layers, const std::function<void(const SymbolRange&)>& emit) {
  LayerSweep sweep(layers);
  for (std::uint64_t start = 0; start != UINT64_MAX;) {
    const LayerSweep::Stretch stretch = sweep.from(start);
    if (stretch.known) emit({start, static_cast<std::uint32_t>(stretch.end - start), stretch.name});
    start = stretch.end;
  }
}

}  // namespace pmc::symbols
