// SPDX-License-Identifier: GPL-2.0-or-later
// Samples that are written as their stacks, for the tests of call trees and exports.
#pragma once

#include <optional>

#include "unit/store/random_windows.h"

namespace made_up {

/// From the outermost frame. A first one of "..." stands for callers that were cut off.
using Names = std::vector<std::string>;

inline Samples sampled(const Names& stack, std::uint64_t count = 1) {
  Samples samples{stack.back(), count};
  samples.callers.assign(stack.rbegin() + 1, stack.rend());
  return samples;
}

/// The stack as reports and exports spell it.
inline Names shown_stack(const Samples& samples) {
  Names stack(samples.callers.rbegin(), samples.callers.rend());
  if (!stack.empty() && stack.front() == "...") stack.front() = "[truncated]";
  stack.push_back(samples.function);
  return stack;
}

inline std::string path_text(const Names& stack) {
  std::string text;
  for (const std::string& name : stack) text += (text.empty() ? "" : ";") + name;
  return text;
}

/// Stacks of so few functions that all kinds of recursion are common, in two builds and two events. The
/// first is of cycles. Equal stacks have equal weights, so that the store rounds no total.
inline std::vector<Samples> recursive_samples(Dice& dice, std::size_t count) {
  std::vector<Samples> all;
  while (all.size() < count) {
    Names stack{dice.below(8) == 0 ? "..." : "main"};
    for (std::uint64_t left = 1 + dice.below(6); left > 0; --left) stack.push_back(dice.name("f", 4));
    Samples& samples = all.emplace_back(sampled(stack, 1 + dice.below(9)));
    samples.weight = 1000 + 7 * static_cast<std::uint64_t>(stack.back().back());
    samples.build = dice.below(2) == 0 ? "aa11" : "bb22";
    if (all.size() > 1 && dice.below(4) == 0) samples.event = "instructions";
  }
  return all;
}

/// A store of consecutive windows, and its history.
class StackStore {
 public:
  explicit StackStore(const std::vector<std::vector<Samples>>& all) {
    std::vector<Window> windows;
    windows.reserve(all.size());
    for (const std::vector<Samples>& samples : all) {
      windows.push_back(window_of(kMidnight + kWindow * std::ssize(windows), samples));
    }
    record(dir_.path(), windows);
    history_.emplace(query::Selection{.dirs = {dir_.path()}}, kMidnight + kDay);
  }
  query::History& history() { return *history_; }

 private:
  TempDir dir_;
  std::optional<query::History> history_;
};

}  // namespace made_up
