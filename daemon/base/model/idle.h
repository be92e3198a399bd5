// SPDX-License-Identifier: GPL-2.0-or-later
// Telling a CPU that idles from the interrupts that land on it. The kernel runs both as its idle task.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/model/basics.h"
#include "base/model/frame.h"

namespace pmc {

/// The module of an idle CPU's samples, and their process.
inline constexpr const char* kIdleName = "[idle]";
/// The process of interrupts that found no task running.
inline constexpr const char* kInterruptsName = "[interrupts]";
/// A process or a module of which nothing is known.
inline constexpr const char* kUnknownName = "[unknown]";

Module idle_module();

/// What a kernel function in a stack says of the sample.
enum class Clue : std::uint8_t {
  none,
  unnamed,
  folded,     ///< It stands for callers that a roll-up dropped.
  idle_only,  ///< Only the idle task runs it.
  idle_too,   ///< In the idle task, it is part of going to sleep or waking up.
  softirq,
  hardirq,
};

Clue clue_in(std::string_view function, bool named);

/// The context of a kernel sample with pid 0, from the sampled function and then its callers. `told` is
/// Context::idle for the idle task, and Context::unknown where pid 0 also stands for the processes of
/// other PID namespaces. Work of which no more is known is Context::unknown.
Context context_by_clues(Context told, std::span<const Clue> clues);

}  // namespace pmc
