// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/wait_sample.h"

#include <algorithm>

#include "base/byte_cursor.h"
#include "code/unwind/machine.h"
#include "collect/source/slice_pool.h"

namespace pmc::waits {
namespace {

pmcs_registers registers_in(const SampledStack& stack) {
  // The module's slice may begin at a later frame.
  if (stack.end == SampledStack::End::slice && !stack.user.empty()) return {};
  return ByteCursor(stack.slice).take<pmcs_registers>();
}

}  // namespace

std::optional<std::array<std::uint64_t, 2>> arguments_in(const SampledStack& stack) {
  constexpr auto kNumbers = unwind::kThisMachine.is_arm64() ? std::array{0, 1} : std::array{5, 4};
  const pmcs_registers registers = registers_in(stack);
  const std::uint32_t both = PMCS_REGISTER_BIT(kNumbers[0]) | PMCS_REGISTER_BIT(kNumbers[1]);
  if ((registers.known & both) != both || (registers.flags & PMCS_REGISTERS_32BIT) != 0) return std::nullopt;
  return std::array<std::uint64_t, 2>{registers.value[kNumbers[0]], registers.value[kNumbers[1]]};
}

Wait reason_of(const EndedWait& ended, const KernelIndex& kernel) {
  const pmcs_wait& wait = ended.wait;
  const SampledStack* stack = ended.sample.stack.get();
  std::vector<Clue> clues;
  std::optional<std::array<std::uint64_t, 2>> arguments;
  if (stack != nullptr) {
    for (const std::uint64_t address : stack->kernel) clues.push_back(kernel.clue_at(address));
    arguments = ended.has_arguments ? std::array<std::uint64_t, 2>{wait.arguments[0], wait.arguments[1]}
                                    : arguments_in(*stack);
  }
  return reason_by(clues, (wait.flags & PMCS_WAIT_IO) != 0, arguments);
}

void place_sample(EndedWait& ended, const SampledStack* stack, const KernelIndex& kernel, bool keeps_stack) {
  Sample& sample = ended.sample;
  if (stack == nullptr || stack != sample.stack.get() || sample.stack.use_count() > 1) {
    std::shared_ptr<SampledStack> own = source::make_stack();
    *own = stack != nullptr ? *stack : SampledStack{.end = SampledStack::End::cut};
    sample.stack = std::move(own);
  }
  std::vector<std::uint64_t>& frames = sample.stack->kernel;
  kernel.trim(frames);
  const std::uint64_t user_pc =
      sample.stack->user.empty() ? registers_in(*sample.stack).pc : sample.stack->user.front();
  const bool was_interrupted = ended.wait.ready == ended.wait.since && user_pc != 0 && !frames.empty() &&
                               kernel.clue_at(frames.back()) == Clue::interrupt;
  if (was_interrupted) {
    frames.clear();
  } else if (frames.empty()) {
    frames = {kernel.address_of("schedule")};  // That much is true of every wait.
  }
  sample.mode = was_interrupted ? Mode::user : Mode::kernel;
  sample.pc = was_interrupted ? user_pc : frames.front();
  sample.context = Context::task;
  sample.flags = 0;
  if (!keeps_stack) sample.stack.reset();
}

}  // namespace pmc::waits
