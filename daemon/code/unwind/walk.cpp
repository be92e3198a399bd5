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
  std::optional<uint64_t> found_at;  ///< The last frame's address, which the next three are about.
  bool is_mapped = false;
  const pmcs_unwind_rule* rule = nullptr;
  pmcs_short_rule short_rule{};
  uint64_t unread = 0;  ///< The address that could not be read.

  /// A frame that takes no short step is asked about twice, and recursion repeats an address.
  void look_up(uint64_t address) {
    if (found_at == address) return;
    const auto code = find(address);
    found_at = address;
    is_mapped = code.has_value();
    if (code && code->table != nullptr) {
      rule = code->table->rule_at(code->file_offset, short_rule);
    } else {
      rule = code ? code->own_rule : nullptr;
      pmcs_shorten(rule, &short_rule);
    }
  }

  bool read(uint64_t address, void* to, size_t bytes) const {
    const uint64_t offset = address - stack_address;
    if (offset > stack.size() || bytes > stack.size() - offset) return false;
    std::memcpy(to, stack.data() + offset, bytes);
    return true;
  }

  /// The module's copy has zeros for a page that was absent, and a zero can end a stack as whole.
  [[nodiscard]] bool is_in_blank_page(uint64_t address) const {
    constexpr uint64_t kPage = 4096;
    const uint64_t offset = address / kPage * kPage - stack_address;
    return offset < stack.size() && stack.size() - offset >= kPage &&
           std::ranges::all_of(stack.subspan(offset, kPage),
                               [](std::byte byte) { return byte == std::byte{}; });
  }

  /// OpenSSL keeps the address of a frame below the stack pointer, where no copy reaches. It has pushed that
  /// from a place in the frame, which is the first to point at a return address.
  bool recover_frame_address(uint64_t& found) const {
    constexpr uint64_t kLargestFrame = 4096;
    for (uint64_t at = stack_address; at < stack_address + kLargestFrame && read(at, &found, sizeof found);
         at += sizeof found) {
      uint64_t caller = 0;
      if (found <= at || !read(found + rule->addend + rule->caller_pc.offset, &caller, sizeof caller))
        continue;
      if (const auto code = find(caller - 1); code && code->table != nullptr && code->may_be_in_call())
        return true;
    }
    return false;
  }
};

static bool pmcs_walker_read(pmcs_walker* walker, __u64 address, void* to, __u32 bytes) {
  uint64_t word = 0;
  if (walker->read(address, to, bytes)) {
    std::memcpy(&word, to, sizeof word);
    if (word != 0 || !walker->is_in_blank_page(address)) return true;
  }
  const pmcs_unwind_rule* rule = walker->rule;
  if (rule != nullptr && rule->kind == PMCS_FRAME_INDIRECT && rule->base == PMCS_REGISTER_SP &&
      rule->offset < 0 && address == walker->stack_address + rule->offset && bytes == sizeof word &&
      walker->recover_frame_address(word)) {
    std::memcpy(to, &word, sizeof word);
    return true;
  }
  walker->unread = address;
  return false;
}

static bool pmcs_walker_find(pmcs_walker* walker, __u64 address, const pmcs_unwind_rule** rule) {
  walker->look_up(address);
  *rule = walker->rule;
  return walker->is_mapped;
}

static const pmcs_short_rule* pmcs_walker_find_short(pmcs_walker* walker, __u64 address) {
  walker->look_up(address);
  return &walker->short_rule;
}

static void pmcs_walker_add(pmcs_walker* walker, __u64 frame) {
  walker->frames.push_back(frame);
}

// The module has put the real return addresses into its copy of the stack.
static void pmcs_walker_arrive(pmcs_walker* /*walker*/, pmcs_registers* /*regs*/) {}

namespace pmc::unwind {
namespace {

/// The chain's frames from the one whose record the walk could not read, if that is a record of the chain.
std::span<const uint64_t> rest_of_chain(const pmcs_walker& walker, uint64_t record,
                                        std::span<const uint64_t> chain) {
  for (size_t index = 1; index < chain.size(); ++index) {
    if (walker.unread == record || walker.unread == record + sizeof record) return chain.subspan(index);
    if (!walker.read(record, &record, sizeof record)) break;
  }
  return {};
}

}  // namespace

pmcs_stack_end walk(const pmcs_registers& registers, std::span<const std::byte> stack, const FindCode& find,
                    size_t depth, std::vector<uint64_t>& frames, Chain& chain, GeneratedCode* generated) {
  const auto room = [&] { return std::min<size_t>(depth - std::min(depth, frames.size()), UINT32_MAX); };
  pmcs_walker walker{registers.value[PMCS_REGISTER_SP], stack, find, frames};
  pmcs_registers current = registers;
  pmcs_stack_end end = PMCS_END_UNMAPPED;
  for (;;) {
    end = pmcs_walk(&walker, &current, room(), true);
    if (end != PMCS_END_UNMAPPED || generated == nullptr || !generated->owns(pmcs_frame_address(&current)))
      break;
    pmcs_register_load(&walker, &current, PMCS_REGISTER_FP);
    if (!generated->walk(current, walker.stack_address, stack, room(), frames)) return PMCS_END_GARBAGE;
    chain.frames = {};  // That code keeps no frame pointers.
  }
  // Unlike a return address, the sampled pc is certain even where nothing is known to be mapped.
  if (end == PMCS_END_UNMAPPED && frames.empty()) frames.push_back(pmcs_frame_address(&registers));
  if (end != PMCS_END_UNREADABLE || (registers.flags & PMCS_REGISTERS_32BIT) != 0) return end;
  for (const uint64_t frame : rest_of_chain(walker, registers.value[PMCS_REGISTER_FP], chain.frames)) {
    if (frames.size() == depth || !find(frame)) break;
    chain.joined_at = chain.joined_at.value_or(frames.size());
    frames.push_back(frame);
  }
  return end;
}

pmcs_stack_end walk(const pmcs_registers& registers, std::span<const std::byte> stack, const FindCode& find,
                    size_t depth, std::vector<uint64_t>& frames) {
  Chain none;
  return walk(registers, stack, find, depth, frames, none);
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
