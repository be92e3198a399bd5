// SPDX-License-Identifier: GPL-2.0-or-later
// Short steps and their cache against plain steps, on random rules, registers and memory.
#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "unit/unwind/both_walks.h"

namespace {

constexpr uint64_t kCode = 0x10000;
constexpr uint64_t kSignature = 0x7fULL << 48;

/// Most of what it makes is ordinary, so that walks go far. The rest is anything that a table's check allows.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint64_t below(uint64_t limit) { return random_() % limit; }
  bool once_in(uint64_t times) { return below(times) == 0; }

  pmcs_unwind_rule rule() {
    pmcs_unwind_rule rule{.kind = PMCS_FRAME_DIRECT, .base = PMCS_REGISTER_SP};
    if (once_in(12)) rule.kind = below(PMCS_FRAME_SIGNAL + 1);
    if (once_in(5)) rule.base = once_in(4) ? any_register() : PMCS_REGISTER_FP;
    if (once_in(4)) rule.addend = static_cast<int16_t>(below(16));
    rule.offset = once_in(12) ? odd_offset() : static_cast<int32_t>(8 + 8 * below(8));
    rule.caller_pc = once_in(12) ? saved() : pmcs_saved{PMCS_SAVED_AT_FRAME, 0, -8};
    rule.caller_fp = saved();
    rule.caller_base = saved();
    return rule;
  }

  /// Mostly a return address, or an address a little higher in the stack.
  uint64_t word(uint64_t at, uint64_t code_bytes) {
    constexpr std::array<uint64_t, 6> kEdges{0, 4095, 4096, (1ULL << 56) - 1, 1ULL << 56, ~0ULL};
    if (once_in(40)) return once_in(2) ? random_() : kEdges[below(kEdges.size())];
    if (once_in(5)) return at + 8 * below(12) - 16;
    return (kCode + below(code_bytes + 2)) | (once_in(40) ? kSignature : 0);
  }

  pmcs_registers registers(uint64_t sp, uint64_t code_bytes) {
    pmcs_registers made{.pc = kCode + below(code_bytes), .known = ~0U >> (32 - PMCS_GENERAL_REGISTERS)};
    if (once_in(3)) made.flags = below(8);
    if (once_in(8)) made.known &= random_();
    if (once_in(8)) made.spilled = random_();
    if (once_in(4)) made.signature_mask = kSignature;
    for (__u64& value : made.value) value = once_in(4) ? word(sp, code_bytes) : sp + 8 * below(8);
    made.value[PMCS_REGISTER_SP] = sp;
    return made;
  }

 private:
  uint8_t any_register() { return once_in(2) ? PMCS_REGISTER_BASE : below(PMCS_GENERAL_REGISTERS); }

  int32_t odd_offset() {
    return once_in(4) ? static_cast<int32_t>(random_()) : static_cast<int32_t>(below(80)) - 40;
  }

  pmcs_saved saved() {
    if (once_in(10)) {
      const auto how = static_cast<uint8_t>(below(PMCS_SAVED_IN_BASE + 1));
      return {how, any_register(), static_cast<int16_t>(odd_offset())};
    }
    if (once_in(2)) return {};
    return {PMCS_SAVED_AT_FRAME, 0, static_cast<int16_t>(-8 - 8 * static_cast<int>(below(4)))};
  }

  std::mt19937_64 random_;
};

World world_of(const std::vector<pmcs_unwind_rule>& rules) {
  const auto rule_at = [&rules](uint64_t address) -> std::optional<const pmcs_unwind_rule*> {
    const uint64_t index = address - kCode;
    if (index >= rules.size()) return std::nullopt;
    return index % 29 == 28 ? nullptr : &rules[index];
  };
  return {.rule_at = rule_at, .serial = new_serial()};
}

}  // namespace

TEST_CASE("short steps from a cache give the answer of plain steps") {
  Dice dice(20);
  std::map<pmcs_stack_end, int> endings;
  size_t frames = 0, short_steps = 0;
  for (int program = 0; program < 300; program++) {
    // The addresses are the same each time, and sometimes more than the cache holds.
    std::vector<pmcs_unwind_rule> rules(dice.once_in(10) ? 3 << PMCS_RULE_CACHE_BITS : 40);
    std::ranges::generate(rules, [&] { return dice.rule(); });
    World world = world_of(rules);
    for (int round = 0; round < 200; round++) {
      std::array<uint64_t, 64> stack{};
      // Some stacks wrap around the end of memory.
      const uint64_t sp = dice.once_in(8) ? -8 * dice.below(16) - dice.below(2) : 0x7000'0000;
      world.stack_address = sp - 32;
      world.stack = std::as_bytes(std::span(stack));
      for (size_t i = 0; i < stack.size(); i++) stack[i] = dice.word(sp + 8 * i, rules.size());
      CAPTURE(program, round);
      const Agreed agreed = walk_both_ways(world, dice.registers(sp, rules.size()), dice.below(12));
      endings[agreed.end]++;
      frames += agreed.frames.size();
      short_steps += agreed.short_steps;
    }
  }
  CHECK(short_steps > frames / 8);
  for (const pmcs_stack_end end : {PMCS_END_WHOLE, PMCS_END_DEPTH, PMCS_END_UNREADABLE, PMCS_END_UNMAPPED,
                                   PMCS_END_NO_RULE, PMCS_END_GARBAGE})
    CHECK(endings[end] > 100);
}

TEST_CASE("a cached rule is not taken for another serial's that has the same place") {
  const auto cache = std::make_unique<pmcs_rule_cache>();
  const pmcs_unwind_rule outermost{.kind = PMCS_FRAME_OUTERMOST};
  pmcs_cached_rule* entry = pmcs_rule_cache_entry(cache.get(), 1, kCode);
  CHECK_FALSE(pmcs_cached_rule_is_for(pmcs_rule_cache_entry(cache.get(), 1, 0), 1, 0));
  pmcs_cached_rule_fill(entry, 1, kCode, &outermost);
  CHECK(pmcs_cached_rule_is_for(entry, 1, kCode));
  constexpr uint64_t kWrap = 1ULL << 32;
  for (const auto& [serial, address] :
       {std::pair<uint64_t, uint64_t>{1 + kWrap, kCode}, {1, kCode + kWrap}}) {
    REQUIRE(pmcs_rule_cache_entry(cache.get(), serial, address) == entry);
    CHECK_FALSE(pmcs_cached_rule_is_for(entry, serial, address));
  }
}
