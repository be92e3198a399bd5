// SPDX-License-Identifier: GPL-2.0-or-later
// What the sources can tell of the stack at a precise sample's interrupt.
#pragma once

#include "base/model/event.h"
#include "base/model/record.h"

namespace pmc::source {

/// What perf gives of the state at the interrupt.
enum class InterruptState : std::uint8_t {
  nothing,    ///< Its call chain may begin at the sampled instruction, and go on from the interrupt's frame.
  stack,      ///< The chain and the stack, unless registers are asked for: those may be the sampled
              ///< instruction's.
  registers,  ///< All three.
};
InterruptState interrupt_state_from_perf(Encoding::Precision precision);

/// For a precise sample, once its stack has been decoded.
void mark_stack_as_later(Sample& sample);

}  // namespace pmc::source
