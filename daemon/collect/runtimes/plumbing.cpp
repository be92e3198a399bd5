// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/plumbing.h"

#include <algorithm>

#include "code/runtimes/runtime.h"

namespace pmc::collect {

void mark_plumbing(Window& window) {
  if (std::ranges::count(window.modules, ModuleKind::interpreted, &Module::kind) == 0) return;
  std::vector<bool> plumbing;
  plumbing.reserve(window.functions.size());
  for (const Function& function : window.functions)
    plumbing.push_back(runtimes::is_plumbing(window.modules[function.module], function.name));
  const auto is_plumbing = [&](std::uint32_t frame) -> bool {
    return plumbing[window.frames[frame].function];
  };
  for (Count& count : window.counts) {
    if (count.key.stack == kNoStack || !is_plumbing(count.key.frame)) continue;
    const std::vector<std::uint32_t>& callers = window.stacks[count.key.stack].frames;
    const auto first = std::ranges::find_if_not(callers, is_plumbing);
    if (first != callers.end() && module_of_frame(window, *first).kind == ModuleKind::interpreted)
      count.key.flags |= kInPlumbing;
  }
}

}  // namespace pmc::collect
