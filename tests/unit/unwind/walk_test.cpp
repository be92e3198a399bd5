// SPDX-License-Identifier: GPL-2.0-or-later
// Tables and stacks made by hand.
#include "code/unwind/walk.h"

#include <pmcsample/unwind_table.h>

#include <cstring>
#include <random>

#include "base/model/error.h"
#include "symbolizer/cfi/table_builder.h"
#include "unit/catch.h"
#include "unit/unwind/both_walks.h"

using namespace pmc::unwind;

namespace {

using Words = std::vector<uint64_t>;

constexpr uint64_t kSp = 0x7000'0000;
constexpr uint64_t kCodeEnd = 0x10'0000;
constexpr pmcs_unwind_rule kOutermost{.kind = PMCS_FRAME_OUTERMOST};

pmcs_unwind_rule frame_of(int32_t bytes, uint8_t base = PMCS_REGISTER_SP) {
  return {
      .kind = PMCS_FRAME_DIRECT, .base = base, .offset = bytes, .caller_pc = {PMCS_SAVED_AT_FRAME, 0, -8}};
}

/// Rule n, from 1, holds for the n-th page.
Table table_by_page(const std::vector<pmcs_unwind_rule>& rules) {
  TableBuilder builder;
  for (size_t i = 0; i < rules.size(); i++) builder.add((i + 1) << 12, (i + 2) << 12, rules[i]);
  return *builder.finish();
}

pmcs_registers registers_at(uint64_t pc, uint64_t fp = 0) {
  pmcs_registers registers{.pc = pc, .known = 0xffff};
  registers.value[PMCS_REGISTER_SP] = kSp;
  registers.value[PMCS_REGISTER_FP] = fp;
  return registers;
}

/// Addresses below kCodeEnd are their own file offsets.
std::pair<Words, pmcs_stack_end> walked(const Table* table, const pmcs_registers& registers,
                                        const Words& stack, size_t depth = 16, Words frames = {}) {
  const auto find = [&](uint64_t at) {
    return at < kCodeEnd ? std::optional(Code{table, at}) : std::nullopt;
  };
  const auto rule_at = [&](uint64_t at) { return find(at) ? std::optional(find(at)->rule()) : std::nullopt; };
  const World world{kSp, std::as_bytes(std::span(stack)), rule_at, new_serial()};
  const pmcs_stack_end plain_end = walk_both_ways(world, registers, depth - frames.size()).end;
  const pmcs_stack_end end = walk(registers, world.stack, find, depth, frames);
  REQUIRE(end == plain_end);
  return {frames, end};
}

std::pair<Words, pmcs_stack_end> ending(pmcs_stack_end end, const Words& frames) {
  return {frames, end};
}

std::vector<uint32_t> words_of(const Table& table) {
  std::vector<uint32_t> words(table.bytes().size() / sizeof(uint32_t));
  std::memcpy(words.data(), table.bytes().data(), table.bytes().size());
  return words;
}

}  // namespace

TEST_CASE("a lookup finds the stretch that holds the offset") {
  std::mt19937 random(1);
  TableBuilder builder;
  std::vector<int32_t> sizes(5000);  // by offset; 0 where undescribed
  for (int i = 0; i < 300; i++) {
    const size_t length = 1 + random() % (random() % 20 ? 30 : 9000);
    const int32_t size = static_cast<int32_t>(random() % 5) * 8;
    if (size) builder.add(sizes.size(), sizes.size() + length, frame_of(size));
    sizes.insert(sizes.end(), length, size);
  }
  sizes.resize(sizes.size() + 10000);
  const Table table = *builder.finish();
  std::vector<int32_t> found;
  for (size_t offset = 0; offset < sizes.size(); offset++) {
    const pmcs_unwind_rule* rule = pmcs_unwind_lookup(table.header(), offset);
    found.push_back(rule ? rule->offset : 0);
  }
  CHECK((found == sizes));
  CHECK(table.header()->rule_count == 5);
}

TEST_CASE("a remembered rule is never another table's or another offset's") {
  std::mt19937 dice(7);
  for (int32_t generation = 0; generation < 20; ++generation) {
    std::vector<pmcs_unwind_rule> rules;
    for (int32_t page = 1; page <= 8; ++page)
      rules.push_back(frame_of(8 * (1 + page % (2 + generation % 5))));
    const Table table = table_by_page(rules);
    size_t wrong = 0;
    for (int i = 0; i < 5000; ++i) {
      const uint64_t offset = dice() % (9 << 8) << 4;
      const pmcs_unwind_rule* rule = table.rule_at(offset);
      wrong += (rule != nullptr ? rule->offset : 0) != (offset < 4096 ? 0 : rules[(offset >> 12) - 1].offset)
                   ? 1
                   : 0;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("a walk says how it ended") {
  const Table table =
      table_by_page({frame_of(16), kOutermost, {.kind = PMCS_FRAME_UNSUPPORTED}, frame_of(0)});
  const pmcs_registers start = registers_at(0x1000);
  // The call at the very end of page 1 returns to page 2, but has page 1's rule.
  const Words stack{0, 0x2000, 0, 0x2001};
  CHECK(walked(&table, start, stack) == ending(PMCS_END_WHOLE, {0x1000, 0x1fff, 0x2000}));
  CHECK(walked(&table, start, stack, 3).second == PMCS_END_WHOLE);
  CHECK(walked(&table, start, stack, 2) == ending(PMCS_END_DEPTH, {0x1000, 0x1fff}));
  CHECK(walked(&table, start, stack, 3, {7, 8}) == ending(PMCS_END_DEPTH, {7, 8, 0x1000}));
  CHECK(walked(&table, start, {0, 0x2000, 0}) == ending(PMCS_END_UNREADABLE, {0x1000, 0x1fff}));
  CHECK(walked(&table, start, {0, kCodeEnd + 1}) == ending(PMCS_END_UNMAPPED, {0x1000}));
  CHECK(walked(&table, registers_at(kCodeEnd), {}) == ending(PMCS_END_UNMAPPED, {kCodeEnd}));
  CHECK(walked(&table, start, {0, 0x3001}) == ending(PMCS_END_NO_RULE, {0x1000, 0x3000}));
  CHECK(walked(&table, start, {0, 0}) == ending(PMCS_END_GARBAGE, {0x1000}));
  CHECK(walked(&table, start, {0, ~uint64_t{0}}) == ending(PMCS_END_GARBAGE, {0x1000}));
  CHECK(walked(&table, start, {0, 0x4001}) == ending(PMCS_END_GARBAGE, {0x1000, 0x4000}));
}

TEST_CASE("only the innermost frame can be based on a scratch register") {
  constexpr uint8_t kR11 = 11;
  const Table table = table_by_page({frame_of(8, kR11), kOutermost});
  pmcs_registers start = registers_at(0x1000);
  start.value[kR11] = kSp + 8;
  CHECK(walked(&table, start, {0, 0x2001}) == ending(PMCS_END_WHOLE, {0x1000, 0x2000}));
  CHECK(walked(&table, start, {0, 0x1009, 0x2001}) == ending(PMCS_END_NO_RULE, {0x1000, 0x1008}));
}

TEST_CASE("frame pointers lead through code without a table") {
  const Words chain{kSp + 16, 0x5001, 0, 0x6001};
  CHECK(walked(nullptr, registers_at(0x4000, kSp), chain) ==
        ending(PMCS_END_WHOLE, {0x4000, 0x5000, 0x6000}));
  CHECK(walked(nullptr, registers_at(0x4000, 0), chain) == ending(PMCS_END_GARBAGE, {0x4000}));
  CHECK(walked(nullptr, registers_at(0x4000, kSp), {kSp, 0x5001}) ==
        ending(PMCS_END_GARBAGE, {0x4000, 0x5000}));

  pmcs_registers narrow = registers_at(0x4000, kSp);
  narrow.flags = PMCS_REGISTERS_32BIT;
  CHECK(walked(nullptr, narrow, {uint64_t{0x5001} << 32 | (kSp + 8), uint64_t{0x6001} << 32}) ==
        ending(PMCS_END_WHOLE, {0x4000, 0x5000, 0x6000}));
}

TEST_CASE("a spoilt table is refused, or else walks any stack safely") {
  const Table sound = table_by_page({frame_of(16), frame_of(8), frame_of(16, PMCS_REGISTER_FP), kOutermost});
  std::mt19937_64 random(2);
  int refused = 0, deep = 0;
  for (int round = 0; round < 5000; round++) {
    std::vector<uint32_t> words = words_of(sound);
    reinterpret_cast<uint8_t*>(words.data())[random() % sound.bytes().size()] = random() >> random() % 64;
    if (random() % 20 == 0) words.resize(random() % (words.size() + 2));
    Words stack(32);
    for (uint64_t& word : stack) word = random() % 8 ? 0x1000 + random() % 0x3000 : kSp + random() % 300;
    try {
      const Table table(words);
      const Words frames = walked(&table, registers_at(0x1000 + random() % 0x4000, kSp + 64), stack, 8).first;
      if (frames.size() > 8) FAIL("the depth limit was passed");
      deep += frames.size() > 3;
    } catch (const pmc::Error&) {
      refused++;
    }
  }
  CHECK(refused > 1000);
  CHECK(deep > 100);
}
