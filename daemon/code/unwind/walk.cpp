// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/walk.h"

#include <pmcsample/unwind_step.h>

#include <algorithm>
#include <cstring>

struct pmcs_walker {
  uint64_t stack_address;
  std::span<const std::byte> stack;
  const pmc::unwind::FindCode& find;
  std::vector<uint64_t>& frames;
};

static bool pmcs_walker_read(pmcs_walker* walker, __u64 address, void* to, __u32 bytes) {
  const uint64_t offset = address - walker->stack_address;
  if (offset > walker->stack.size() || bytes > walker->stack.size() - offset) return false;
  std::memcpy(to, walker->stack.data() + offset, bytes);
  return true;
}

static bool pmcs_walker_find(pmcs_walker* walker, __u64 address, const pmcs_unwind_rule** rule) {
  const auto code = walker->find(address);
  *rule = code && code->table ? code->table->rule_at(code->file_offset) : nullptr;
  return code.has_value();
}

static void pmcs_walker_add(pmcs_walker* walker, __u64 frame) {
  walker->frames.push_back(frame);
}

// The module has put the real return addresses into its copy of the stack.
static void pmcs_walker_arrive(pmcs_walker* /*walker*/, pmcs_registers* /*regs*/) {}

namespace pmc::unwind {

pmcs_stack_end walk(const pmcs_registers& registers, std::span<const std::byte> stack, const FindCode& find,
                    size_t depth, std::vector<uint64_t>& frames) {
  const size_t room = depth - std::min(depth, frames.size());
  pmcs_walker walker{registers.value[PMCS_REGISTER_SP], stack, find, frames};
  pmcs_registers current = registers;
  const pmcs_stack_end end = pmcs_walk(&walker, &current, std::min<size_t>(room, UINT32_MAX));
  // Unlike a return address, the sampled pc is certain even where nothing is known to be mapped.
  if (end == PMCS_END_UNMAPPED && frames.empty()) frames.push_back(pmcs_frame_address(&registers));
  return end;
}

const char* describe(pmcs_stack_end end) {
  switch (end) {
    case PMCS_END_WHOLE:
      return "whole";
    case PMCS_END_SLICE:
      return "not yet unwound";
    case PMCS_END_DEPTH:
      return "at the depth limit";
    case PMCS_END_UNREADABLE:
      return "beyond the stack that could be read";
    case PMCS_END_UNMAPPED:
      return "in unknown code";
    case PMCS_END_NO_RULE:
      return "at a frame that the tables cannot express";
    case PMCS_END_GARBAGE:
      return "at a frame that makes no sense";
    case PMCS_END_NO_ROOM:
      return "for lack of room in the ring";
    case PMCS_END_NO_REGISTERS:
      return "while entering or leaving the kernel";
  }
  return "for an unknown reason";
}

}  // namespace pmc::unwind
