// SPDX-License-Identifier: GPL-2.0-or-later
// Why a thread was blocked, by the kernel functions in its stack.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "base/model/wait.h"

namespace pmc::waits {

/// What a kernel function says of a wait in it.
enum class Clue : std::uint8_t {
  none,
  scheduler,  ///< It ends every switch.
  interrupt,  ///< It is where an interrupt enters the kernel.
  lock,
  sleep,
  disk,
  network,
  select,  ///< These two sleep if they are given no descriptor.
  poll,
  unknown_work,  ///< The kernel takes it for I/O, and it may be anything.
};

Clue clue_in(std::string_view function);

/// `clues` are innermost first. `in_io` is PMCS_WAIT_IO, and `arguments` begin those of the system call.
Wait reason_by(std::span<const Clue> clues, bool in_io,
               const std::optional<std::array<std::uint64_t, 2>>& arguments);

}  // namespace pmc::waits
