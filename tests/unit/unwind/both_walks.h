// SPDX-License-Identifier: GPL-2.0-or-later
// Walks a stack by plain steps alone, and again by short steps from a cache, as the module does.
#pragma once

#include <pmcsample/stacks.h>
#include <pmcsample/unwind_short.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "unit/catch.h"

// The daemon has a pmcs_walker of its own.
namespace {

#include <pmcsample/unwind_step.h>

struct World {
  uint64_t stack_address = 0;
  std::span<const std::byte> stack;
  /// Nothing where no code is mapped, and a null pointer for code without a rule.
  std::function<std::optional<const pmcs_unwind_rule*>(uint64_t)> rule_at;
  uint64_t serial = 0;  ///< From new_serial(), whenever rule_at changes.
};

uint64_t new_serial() {
  static uint64_t last = 0;
  return ++last;
}

struct pmcs_walker {
  const World& world;
  pmcs_registers registers;
  pmcs_stack_end end = PMCS_END_WHOLE;
  std::vector<uint64_t> frames;
  std::set<uint64_t> reads;
  size_t plain_steps = 0;
};

bool pmcs_walker_read(pmcs_walker* walker, __u64 address, void* to, __u32 bytes) {
  const std::span<const std::byte> stack = walker->world.stack;
  const uint64_t offset = address - walker->world.stack_address;
  walker->reads.insert(address);
  if (offset > stack.size() || bytes > stack.size() - offset) return false;
  std::memcpy(to, stack.data() + offset, bytes);
  return true;
}

bool pmcs_walker_find(pmcs_walker* walker, __u64 address, const pmcs_unwind_rule** rule) {
  const auto found = walker->world.rule_at(address);
  *rule = found.value_or(nullptr);
  walker->plain_steps += found.has_value();
  return found.has_value();
}

const pmcs_short_rule* pmcs_walker_find_short(pmcs_walker* walker, __u64 address) {
  static const auto cache = std::make_unique<pmcs_rule_cache>();
  const World& world = walker->world;
  pmcs_cached_rule* entry = pmcs_rule_cache_entry(cache.get(), world.serial, address);
  if (!pmcs_cached_rule_is_for(entry, world.serial, address))
    pmcs_cached_rule_fill(entry, world.serial, address, world.rule_at(address).value_or(nullptr));
  return &entry->rule;
}

void pmcs_walker_add(pmcs_walker* walker, __u64 frame) {
  walker->frames.push_back(frame);
}

void pmcs_walker_arrive(pmcs_walker* /*walker*/, pmcs_registers* /*regs*/) {}

struct Agreed {
  std::vector<uint64_t> frames;
  pmcs_stack_end end;
  size_t short_steps;
};

/// Requires the same frames and ending, the same words read, and the same registers where they are of use.
Agreed walk_both_ways(const World& world, const pmcs_registers& registers, uint32_t room) {
  pmcs_walker plain{world, registers}, quick{world, registers};
  plain.end = pmcs_walk(&plain, &plain.registers, room, false);
  quick.end = pmcs_walk(&quick, &quick.registers, room, true);
  REQUIRE(quick.frames == plain.frames);
  REQUIRE(quick.end == plain.end);
  REQUIRE(quick.reads == plain.reads);
  if (plain.end == PMCS_END_UNMAPPED || plain.end == PMCS_END_DEPTH)
    REQUIRE(std::memcmp(&quick.registers, &plain.registers, sizeof registers) == 0);
  return {plain.frames, plain.end, plain.plain_steps - quick.plain_steps};
}

}  // namespace
