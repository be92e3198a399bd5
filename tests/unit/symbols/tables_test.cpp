// SPDX-License-Identifier: GPL-2.0-or-later
// Making name tables in bounded room, and sharing that room.
#include <fmt/core.h>
#include <sys/resource.h>

#include <random>

#include "base/os/file.h"
#include "base/text/name_length.h"
#include "code/tables/held_tables.h"
#include "symbolizer/symbols/name_pool.h"
#include "symbolizer/symbols/range_layers.h"
#include "unit/catch.h"

namespace pmc::symbols {
namespace {

using Ranges = std::vector<SymbolRange>;
using Ids = std::vector<std::uint64_t>;

/// Sorted in runs of three.
SortedRanges sorted_in_runs(const Ranges& ranges) {
  Scratch runs(no_work_file);
  RangeSorter sorter(runs, 3);
  for (const SymbolRange& range : ranges) sorter.add(range.start, range.size, range.name);
  return std::move(sorter).sorted(std::move(runs).finish());
}

/// A character for each address: the name, `?` for nameless code and `.` for a gap.
std::string painted(RangeLayers layers, std::size_t width) {
  std::string picture(width, '.');
  layers.is_better_alias = std::greater();
  std::uint64_t reached = 0;
  flatten_layers(std::move(layers), [&](const SymbolRange& range) {
    REQUIRE((range.start >= reached && range.size > 0));
    reached = range.end();
    picture.replace(range.start, range.size, range.size,
                    range.name > 127 ? '?' : static_cast<char>(range.name));
  });
  return picture;
}

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Bytes table_of(const std::string& pool, const Ranges& ranges) {
  std::string table = pool;
  for (const SymbolRange& range : ranges) table += bytes_of(range);
  return Bytes(table + bytes_of(NameTableTrailer{static_cast<std::uint32_t>(pool.size()),
                                                 static_cast<std::uint32_t>(ranges.size())}));
}

Bytes too_large_for_memory() {
  return table_of(std::string(4U << 20U, 'x'), {});
}

code::TableCost in_scratch(std::uint64_t id, std::uint32_t owner, std::string_view identity,
                           std::uint64_t bytes) {
  return {id, owner, identity, {0, bytes, 0}, static_cast<Nanos>(id)};
}

}  // namespace

TEST_CASE("ranges come out of long runs in order") {
  std::mt19937_64 random(4);
  const std::uint64_t varying = GENERATE(0x0ULL, 0xff0ULL, 0x4000'0003'ffff'fff1ULL);
  Scratch runs(no_work_file);
  RangeSorter sorter(runs, 700);
  std::vector<std::tuple<std::uint64_t, int, std::uint32_t>> expected;
  for (int i = 0; i < 2500; ++i) {
    const auto& [start, less_size, name] =
        expected.emplace_back(random() & varying, -1 - static_cast<int>(random() % 3), random() % 5);
    sorter.add(start, -less_size, name);
  }
  std::ranges::sort(expected);
  decltype(expected) found;
  for (SortedRanges sorted = std::move(sorter).sorted(std::move(runs).finish()); !sorted.empty();) {
    const SymbolRange range = sorted.take();
    found.emplace_back(range.start, -static_cast<int>(range.size), range.name);
  }
  CHECK((found == expected));
}

TEST_CASE("each address goes to the innermost function around it") {
  std::mt19937 random(5);
  for (int round = 0; round < 300; ++round) {
    Ranges functions(random() % 14);
    for (SymbolRange& range : functions)
      range = {random() % 30, static_cast<std::uint32_t>(1 + random() % 10),
               static_cast<std::uint32_t>('a' + random() % 26)};
    std::string expected(40, '.');
    for (std::uint64_t address = 0; address < expected.size(); ++address) {
      std::tuple<std::uint64_t, int, std::uint32_t> best{0, INT32_MIN, '.'};
      for (const SymbolRange& range : functions) {
        if (range.holds(address))
          best = std::max(best, {range.start, -static_cast<int>(range.size), range.name});
      }
      expected[address] = static_cast<char>(std::get<2>(best));
    }
    REQUIRE(painted({.functions = sorted_in_runs(functions)}, 40) == expected);
  }
}

TEST_CASE("stubs come before functions, those before labels, and those before nameless bounds") {
  const bool stripped = GENERATE(false, true);
  const std::string picture =
      painted({.stubs = sorted_in_runs({{1, 2, 's'}}),
               .functions = sorted_in_runs({{0, 5, 'f'}, {17, 1, 'g'}}),
               .labels = sorted_in_runs({{4, 20, 'x'}, {7, 17, 'l'}, {11, 13, 'm'}, {15, 9, 'n'}}),
               .bounds = sorted_in_runs({{3, 6}, {8, 3}, {13, 1}}),
               .stripped = stripped},
              20);
  CHECK(picture == (stripped ? "fssff??ll....?...g.." : "fssff??ll..mm?.nng.."));
}

TEST_CASE("the pool has each kept name as its table had it") {
  std::mt19937 random(6);
  for (int round = 0; round < 40; ++round) {
    NamePool pool;
    std::vector<std::pair<std::uint32_t, std::string>> kept;
    for (int tables = 0; tables < 2; ++tables) {
      std::string strings;
      for (int part = 0; part < 12; ++part)
        strings.append(1 + random() % (part % 3 == 0 ? 20000 : 4096),
                       random() % 3 == 0 ? '\0' : static_cast<char>('a' + part));
      const std::uint32_t first = pool.add_table(Bytes(strings));
      for (int name = 0; name < 4; ++name) {
        const std::size_t offset = random() % strings.size();
        pool.keep(first + offset);
        kept.emplace_back(first + offset, Bytes(strings).c_string(offset));
      }
    }
    Scratch scratch(no_work_file);
    pool.write(scratch);
    const Bytes written = std::move(scratch).finish();
    for (const auto& [place, name] : kept) REQUIRE((written.c_string(pool.offset_of(place)) == name));
  }
}

TEST_CASE("names that share their bytes, and the holes of a sparse table, take no room in the pool") {
  os::Fd file = open_scratch_file();
  REQUIRE(os::write_all(file.get(), std::string(16000, 'x')));
  REQUIRE(ftruncate(file.get(), 1000 << 20) == 0);
  NamePool pool;
  pool.add_table(Bytes(std::move(file)));
  for (std::uint32_t suffix = 0; suffix < 16000; ++suffix) pool.keep(suffix);
  for (std::uint32_t hole = 1; hole < 1000; ++hole) pool.keep(hole << 20U);
  Scratch scratch(no_work_file);
  pool.write(scratch);
  CHECK(scratch.size() <= 16384);
}

TEST_CASE("a table finds each of many ranges, and nothing between them") {
  const std::uint64_t count = GENERATE(1, 64, 65, 100'000);
  Ranges ranges;
  for (std::uint64_t i = 1; i <= count; ++i) ranges.push_back({10 * i, 7, static_cast<std::uint32_t>(i % 3)});
  const NameTable table(table_of("abc", ranges), "m");
  for (std::uint64_t i = count; i >= 1 && i <= count; i -= 1 + i / 500) {
    REQUIRE(table.function_at(10 * i + 6, 10 * i + 6) == Function{0, 10 * i, 7, &"abc"[i % 3]});
    REQUIRE(table.function_at(10 * i - 1, 10 * i - 1) ==
            Function{0, 10 * i - 1, 1, fmt::format("m+{:#x}", 10 * i - 1), false});
  }
}

TEST_CASE("lookups that share their reads find each range, in any order") {
  const std::uint64_t count = GENERATE(65, 3000, 600'000);
  const std::uint64_t step = GENERATE(1, 61, 7919);
  Ranges ranges;
  for (std::uint64_t i = 1; i <= count; ++i) ranges.push_back({10 * i, 7, static_cast<std::uint32_t>(i % 3)});
  const NameTable table(table_of("abc", ranges), "m");
  ReadBuffer shared = table.ranges();
  for (std::uint64_t turn = 0; turn < 3000; ++turn) {
    const std::uint64_t i = 1 + turn * step % count;
    REQUIRE(table.function_at(10 * i + 6, 10 * i + 6, shared) == Function{0, 10 * i, 7, &"abc"[i % 3]});
  }
}

TEST_CASE("long names are cut, and stay different wherever they differ") {
  const std::size_t length = GENERATE(5000U, 100'000U);
  const std::string pool = std::string(length, 'x') + 'a' + '\0' + std::string(length, 'x') + 'b';
  const NameTable table(table_of(pool, {{1, 1, 0}, {2, 1, static_cast<std::uint32_t>(length + 2)}}), "m");
  CHECK(table.function_at(1, 1).name.size() <= text::kMaxNameLength);
  CHECK((table.function_at(1, 1).name != table.function_at(2, 2).name));
}

TEST_CASE("a table whose parts do not add up is refused") {
  CHECK_THROWS_AS(NameTable(Bytes(std::string(3, 'x')), "m"), BadFile);
  CHECK_THROWS_AS(NameTable(Bytes(bytes_of(NameTableTrailer{.range_count = 1})), "m"), BadFile);
  CHECK_THROWS_AS(NameTable(Bytes("x" + bytes_of(NameTableTrailer{})), "m"), BadFile);
}

TEST_CASE("the owner who takes most room pays, though each file is small") {
  std::vector<code::TableCost> tables{in_scratch(1, 0, "bystander", 30)};
  for (const char* identity : {"a", "b", "c", "d", "e", "f", "g"})
    tables.push_back(in_scratch(tables.size() + 1, 1000, identity, 10));
  tables.push_back(in_scratch(9, 1001, "newcomer", 20));
  CHECK(code::choose_evictions(tables, {.all = {0, 120, 0}}, 9).empty());
  CHECK(code::choose_evictions(tables, {.all = {0, 100, 0}}, 9) == Ids{2, 3});
}

TEST_CASE("of one owner's files, that with most in all its copies pays, but not with the newest") {
  const std::vector tables{in_scratch(1, 0, "bystander", 30), in_scratch(2, 0, "hog", 20),
                           in_scratch(3, 0, "hog", 20)};
  CHECK(code::choose_evictions(tables, {.all = {0, 60, 0}}, 2) == Ids{3});
}

TEST_CASE("a hog's busy tables push out no idle table of a bystander") {
  std::vector tables{in_scratch(1, 0, "idle", 5), in_scratch(2, 1000, "a", 50), in_scratch(3, 1000, "b", 50)};
  tables[0].idle = true;
  CHECK(code::choose_evictions(tables, {.all = {0, 100, 0}, .idle = {0, 10, 0}}, 3) == Ids{2});
}

TEST_CASE("scratch space is given back a minute after an idle file's last sample") {
  code::HeldTables held(false);
  for (const code::TableId id : {1, 2}) held.hold(id, {held.copy_in(too_large_for_memory(), "m")});
  REQUIRE(held.find(1).names->scratch_bytes() > 4U << 20U);
  const std::vector<code::FileUse> uses{{1, 0, true}, {2, 0, false}};
  CHECK(held.trim(uses, 59 * kSecond).empty());
  CHECK(held.trim(uses, 61 * kSecond) == Ids{1});
  CHECK(!held.find(1).names);
}

TEST_CASE("loading keeps to the bound on scratch files, at the cost of the owner who has most") {
  code::HeldTables held(false);
  const Bytes table = too_large_for_memory();
  const auto load = [&](code::TableId id, std::uint32_t owner) {
    held.hold(id, {held.copy_in(table, "m"), std::to_string(id), owner});
  };
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
  const rlimit lowered{64, before.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &lowered) == 0);
  for (code::TableId id = 1; id <= 30; ++id) load(id, id == 1 || id == 30 ? id : 1000);
  REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0);
  Ids kept;
  for (code::TableId id = 1; id <= 30; ++id) {
    if (held.find(id).names) kept.push_back(id);
  }
  CHECK(kept == Ids{1, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30});
}

TEST_CASE("many busy files keep their names in 12 MiB of memory") {
  code::HeldTables held(false);
  std::uint64_t memory = 0;
  for (code::TableId id = 1; id <= 50; ++id)
    held.hold(id, {held.copy_in(table_of(std::string(400'000, 'x'), {}), "m")});
  for (code::TableId id = 1; id <= 50; ++id) {
    REQUIRE(held.find(id).names);
    memory += held.find(id).names->memory();
  }
  CHECK(memory <= 12U << 20U);
}

}  // namespace pmc::symbols
