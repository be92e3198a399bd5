// SPDX-License-Identifier: GPL-2.0-or-later
// A program whose stacks never repeat, and a bystander whose stacks are just as rare.
#pragma once

#include "unit/store/made_up_stacks.h"

namespace made_up {

struct Hog {
  std::size_t samples = 0;
  std::size_t depth = 0;
  std::size_t functions = 16;
  std::size_t name_length = 0;  ///< What each name is padded to.
};

/// Adds single samples of the process "hog" in the module "hog", each in a thread of its own, below "main"
/// and `depth` random callers. Adds them to `self` too, by function.
inline void add_hog(Window& window, Dice& dice, const Hog& hog, Sums& self) {
  const Samples like{.module = "hog", .build = "cc33"};
  const std::uint32_t outermost = add_frame(window, like, "main");
  const auto first = static_cast<std::uint32_t>(window.frames.size());
  const auto module = static_cast<std::uint32_t>(window.modules.size() - 1);
  for (std::uint64_t number = 0; number < hog.functions; ++number) {
    std::string name = "h" + std::to_string(number);
    name.resize(std::max(name.size(), hog.name_length), '_');
    window.frames.push_back({static_cast<std::uint32_t>(window.functions.size()), number * 64 + 8});
    window.functions.push_back({module, number * 64, 64, name});
  }
  const auto any_frame = [&] { return static_cast<std::uint32_t>(first + dice.below(hog.functions)); };
  for (std::size_t left = hog.samples; left > 0; --left) {
    Stack& stack = window.stacks.emplace_back();
    for (std::size_t depth = 0; depth < hog.depth; ++depth) stack.frames.push_back(any_frame());
    stack.frames.push_back(outermost);
    window.tasks.push_back({9, static_cast<std::uint32_t>(1000 + dice.below(1'000'000)), "hog", "hog"});
    const CountKey key{static_cast<std::uint32_t>(window.tasks.size() - 1), any_frame(),
                       static_cast<std::uint32_t>(window.stacks.size() - 1)};
    window.counts.push_back({key, 1, 1000});
    ++self[window.functions[window.frames[key.frame].function].name];
  }
}

/// Single samples of the process "app", in twenty different stacks that begin with "start".
inline std::vector<Samples> bystander_samples() {
  std::vector<Samples> all;
  for (int number = 0; number < 20; ++number)
    all.push_back(
        sampled({"start", "a" + std::to_string(number % 5), "b" + std::to_string(number / 5), "c"}));
  return all;
}

/// As stacks_of() gives them, if the bystander is in so many windows.
inline Sums bystander_stacks(std::uint64_t windows) {
  Sums stacks;
  for (const Samples& samples : bystander_samples()) stacks[stack_of(samples)] = windows;
  return stacks;
}

inline Sums starting_with(const Sums& sums, const std::string& start) {
  Sums found = sums;
  std::erase_if(found, [&](const auto& entry) { return !entry.first.starts_with(start); });
  return found;
}

/// Stacks' samples by their innermost function.
inline Sums by_innermost(const Sums& stacks) {
  Sums self;
  for (const auto& [stack, samples] : stacks) self[stack.substr(stack.rfind(';') + 1)] += samples;
  return self;
}

}  // namespace made_up
