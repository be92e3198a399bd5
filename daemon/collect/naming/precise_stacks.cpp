// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/precise_stacks.h"

#include <algorithm>
#include <utility>

#include "base/model/index.h"
#include "code/runtimes/runtime.h"

namespace pmc::collect {
namespace {

/// A function that is found more calls than this above the interrupt may as well be an outer call of it, and
/// the sampled one have returned.
constexpr std::size_t kMostCallsInSkid = 4;

bool is_interpreted(const Window& window, std::uint32_t frame) {
  return module_of_frame(window, frame).kind == ModuleKind::interpreted;
}

/// Without a size, a function may stand for all of its module's code.
bool in_one_function(const Window& window, std::uint32_t a, std::uint32_t b) {
  const std::uint32_t function = window.frames[a].function;
  return a == b || (function == window.frames[b].function && window.functions[function].size != 0);
}

Stack callers_of(const Window& window, std::uint32_t sampled, const Stack& later) {
  std::size_t calls = 0;
  auto interpreted = later.frames.begin();  // Those from here on are what the next native frame is running.
  for (auto frame = later.frames.begin(); frame != later.frames.end() && calls <= kMostCallsInSkid; ++frame) {
    if (is_interpreted(window, *frame)) continue;
    if (!in_one_function(window, sampled, *frame)) {
      ++calls;
      interpreted = frame + 1;
      continue;
    }
    Stack stack{.truncated = later.truncated};
    // A runtime's samples count for the code that it runs.
    if (interpreted != frame && runtimes::is_plumbing(module_of_frame(window, sampled),
                                                      window.functions[window.frames[sampled].function].name))
      stack.frames.assign(interpreted, frame);
    stack.frames.insert(stack.frames.end(), frame + 1, later.frames.end());
    return stack;
  }
  return {.truncated = true};
}

}  // namespace

void join_precise_stacks(Window& window) {
  if (std::ranges::none_of(window.events, [](const EventSpan& event) { return event.kind.precise; })) return;
  const std::vector<Stack> taken = std::exchange(window.stacks, {});
  Index index;
  const auto join = [&](CountKey& key) {
    if (key.stack == kNoStack) return;
    Stack stack = window.events[key.event].kind.precise ? callers_of(window, key.frame, taken[key.stack])
                                                        : taken[key.stack];
    std::uint64_t hash = 0;
    for (const std::uint32_t frame : stack.frames) hash = mix(hash, frame);
    key.stack = index.find_or_add(hash, [&](std::uint32_t known) { return window.stacks[known] == stack; });
    if (key.stack == window.stacks.size()) window.stacks.push_back(std::move(stack));
  };
  for (Count& count : window.counts) join(count.key);
  for (Operation& operation : window.operations) join(operation.count.key);
}

}  // namespace pmc::collect
