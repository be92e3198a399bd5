// SPDX-License-Identifier: GPL-2.0-or-later
// Real stacks of this program, as many distinct ones as are wanted.
#pragma once

#include <pmcsample/stacks.h>

#include <cstdint>
#include <string>
#include <vector>

namespace pmc {

struct OwnStack {
  std::vector<std::uint64_t> frames;  ///< Innermost first. Each but the last has a frame record.
  pmcs_registers registers{};
  std::string bytes;  ///< From the stack pointer up.
};

/// About 20 frames among 2,048 functions. Stacks form a tree, with four branches at each inner level. Call it
/// on the main thread.
OwnStack own_stack(std::uint64_t number);

}  // namespace pmc
