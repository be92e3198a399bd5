// SPDX-License-Identifier: GPL-2.0-or-later
#include "own_stacks.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pmcsample/unwind_table.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <array>
#include <span>
#include <utility>

#include "base/model/index.h"

namespace pmc {
namespace {

constexpr std::size_t kFunctions = 2048;
constexpr unsigned kLevels = 17;

struct Descent {
  std::uint64_t number;
  unsigned level;
  OwnStack stack;
};
using Function = void (*)(Descent&);
Function next_function(const Descent& descent);

[[gnu::noinline]] void take_stack(OwnStack& stack) {
  pmcs_registers& registers = stack.registers;
  ucontext_t context;
  getcontext(&context);
#ifdef __x86_64__
  registers.pc = context.uc_mcontext.gregs[REG_RIP];
  registers.value[PMCS_REGISTER_SP] = context.uc_mcontext.gregs[REG_RSP];
  registers.value[PMCS_REGISTER_FP] = context.uc_mcontext.gregs[REG_RBP];
#else
  registers.pc = context.uc_mcontext.pc;
  registers.value[PMCS_REGISTER_SP] = context.uc_mcontext.sp;
  registers.value[PMCS_REGISTER_FP] = context.uc_mcontext.regs[PMCS_REGISTER_FP];
#endif
  registers.known = PMCS_REGISTER_BIT(PMCS_REGISTER_SP) | PMCS_REGISTER_BIT(PMCS_REGISTER_FP);
  const std::uint64_t sp = stack.registers.value[PMCS_REGISTER_SP];
  // The kernel puts these bytes above the first frame.
  stack.bytes.assign(reinterpret_cast<const char*>(sp),
                     (getauxval(AT_RANDOM) - sp) / 8 * 8);  // NOLINT(*int-to-ptr)
  static std::array<void*, 64> returns;
  const std::span found(returns.data(), backtrace(returns.data(), returns.size()));
  Dl_info own{};
  dladdr(found.front(), &own);
  for (void* address : found.subspan(1)) {
    if (Dl_info its{}; dladdr(address, &its) != 0 && its.dli_fbase == own.dli_fbase)
      stack.frames.push_back(reinterpret_cast<std::uintptr_t>(address) - 1);
  }
}

template <std::size_t Number>
void descend(Descent& descent) {
  if (descent.level-- == 0) {
    take_stack(descent.stack);
  } else {
    next_function(descent)(descent);
  }
  descent.number += Number;  // So that the call is no jump, and no two functions are alike.
}

Function next_function(const Descent& descent) {
  static constexpr auto kAll = []<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
    return std::array<Function, kFunctions>{descend<Numbers>...};
  }
  (std::make_index_sequence<kFunctions>());
  return kAll.at(mix(mix(descent.level + 1, descent.number >> (2 * descent.level)), 0) % kFunctions);
}

}  // namespace

OwnStack own_stack(std::uint64_t number) {
  Descent descent{number, kLevels};
  next_function(descent)(descent);
  return std::move(descent.stack);
}

}  // namespace pmc
