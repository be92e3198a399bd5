// SPDX-License-Identifier: GPL-2.0-or-later
#include <malloc.h>

#include <random>

#include "collect/process/process_table.h"
#include "unit/catch.h"

namespace pmc::process {
namespace {

constexpr std::uint32_t kPidsOfUser = 100'000;

/// Each file is one page, and its inode tells it.
struct Table : ProcessTable {
  explicit Table(std::size_t most_bytes = kMostBytes)
      : ProcessTable({most_bytes, [](std::uint32_t pid) { return pid / kPidsOfUser; }}) {}

  Range range(std::uint64_t page, std::uint64_t inode, Nanos time, const std::string& path = "/lib") {
    return {.start = page << 12U,
            .end = (page + 1) << 12U,
            .file = file_of({.inode = inode, .path = path}).first,
            .since = time};
  }
  /// Its program is inode 1, at page 1.
  void start(std::uint32_t pid, Nanos time, const std::string& name = "app") {
    apply(Rename{time, pid, pid, true, name});
    map(pid, range(1, 1, time));
    map(pid, range(2, 0, time, "[vdso]"));
  }
  void lose(const SidebandLoss& loss) {
    apply(loss);
    foresight.lost.add(loss);
  }
  void read(std::uint32_t pid, Nanos time, std::vector<Range> ranges, const std::string& name = "app") {
    ranges.insert(ranges.begin(), {range(1, name == "app" ? 1 : 99, time), range(2, 0, time, "[vdso]")});
    ranges[0].permanent = ranges[1].permanent = true;
    install({.pid = pid, .began = time, .ended = time + 1, .threads = {{pid, name}}}, ranges, foresight,
            [](Range& /*range*/) {});
  }
  /// 0 if it is unknown.
  std::uint64_t inode_at(std::uint32_t pid, std::uint64_t page, Nanos time) {
    Process* process = find(pid);
    const Range* found = process != nullptr ? process->space.find(page << 12U) : nullptr;
    if (found == nullptr || time < process->trusted_from || process->checked < lost().programs) return 0;
    process->mappings_lost = lost().mappings;
    return process->is_sure_of(*found, time) ? found->file->inode : 0;
  }

  Foresight foresight;
};

SidebandLoss lost_mappings(Nanos from, Nanos until) {
  return {from, until, false, false, true};
}

/// 0 under a sanitiser, which has an allocator of its own.
std::ptrdiff_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::ptrdiff_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace

TEST_CASE("address spaces and their copies agree with a byte-by-byte model") {
  std::mt19937 random(1);
  constexpr std::uint64_t kBytes = 3000;
  const auto file = std::make_shared<const FileName>();
  std::vector<std::pair<AddressSpace, std::vector<std::uint64_t>>> spaces(
      4, {{}, std::vector<std::uint64_t>(kBytes)});
  for (int round = 1; round <= 12'000; ++round) {
    auto& [space, offsets] = spaces[random() % spaces.size()];
    const std::uint64_t start = random() % kBytes;
    const std::uint64_t end = std::min(kBytes, start + random() % (round % 199 == 0 ? 1500 : 4));
    const std::uint64_t offset = random() % 8 == 0 ? 0 : 1 + random() % 1000;
    if (offset == 0) space.unmap(start, end);
    if (offset != 0) space.map({start, end, offset, file});
    for (std::uint64_t at = start; at < end; ++at) offsets[at] = offset == 0 ? 0 : offset + at - start;
    if (round % 300 != 0) continue;
    for (const auto& [each, expected] : spaces) {
      std::vector<std::uint64_t> found(kBytes);
      for (std::uint64_t address = 0; address < kBytes; ++address) {
        if (const Range* holder = each.find(address))
          found[address] = holder->offset + address - holder->start;
      }
      REQUIRE((found == expected));
    }
    spaces[random() % spaces.size()] = std::pair(space, offsets);
  }
}

TEST_CASE("a child's new mapping copies few of its parent's 60,000") {
  Table table(SIZE_MAX);
  table.start(10, 1);
  for (std::uint64_t page = 10; page < 60'010; ++page) table.map(10, table.range(page, 5, 2));
  table.apply(Fork{3, 20, 20, 10, 10});
  table.map(20, table.range(30'000, 6, 4));
  CHECK(table.inode_at(10, 30'000, 5) == 5);
  CHECK(table.inode_at(20, 30'000, 5) == 6);
  std::size_t copied = 0;
  table.at(20).space.each(
      [&](const Range& range) { copied += table.at(10).space.find(range.start) != &range; });
  CHECK((copied > 0 && copied <= AddressSpace::kMostInChunk));
}

TEST_CASE("relatives that are read from /proc share the ranges that they have in common") {
  Table table;
  std::vector<Range> ranges;
  for (std::uint64_t page = 10; page < 1000; ++page) ranges.push_back(table.range(page, page, 1));
  const auto read = [&](std::uint32_t pid) {
    table.install({.pid = pid, .began = 1, .threads = {{pid, "app"}}}, ranges, {}, [](Range& /*range*/) {});
  };
  read(10);
  ranges.front() = table.range(10, 7, 1);
  ranges.pop_back();
  table.share_ranges(20, 10, ranges);
  read(20);
  CHECK(table.at(20).space.find(500 << 12) == table.at(10).space.find(500 << 12));
  CHECK(std::tuple(table.inode_at(10, 10, 5), table.inode_at(20, 10, 5)) == std::tuple(10, 7));
  CHECK(std::tuple(table.inode_at(10, 999, 5), table.inode_at(20, 999, 5)) == std::tuple(999, 0));
}

TEST_CASE("a process lasts until its last thread has ended, and no longer") {
  Table table;
  table.start(10, 1, "parent");
  table.apply(Fork{3, 20, 20, 10, 10});
  table.apply(Fork{4, 20, 21, 20, 20});
  table.apply(Rename{5, 10, 10, true, "other"});
  table.apply(Exit{6, 20, 20});
  table.expire(10 * kSecond);
  CHECK(table.inode_at(10, 1, 7) == 0);
  CHECK(table.inode_at(20, 1, 7) == 1);
  CHECK(table.at(20).name == "parent");
  table.apply(Exit{10 * kSecond, 20, 21});
  table.expire(20 * kSecond);
  CHECK(table.find(20) == nullptr);
}

TEST_CASE("a process that takes seconds to exit keeps its name while it is sampled") {
  Table table;
  table.apply(Rename{1, 10, 10, true, "large"});
  table.apply(Exit{2, 10, 10});
  for (Nanos now = kSecond / 2; now < 5 * kSecond; now += kSecond / 2) {
    table.at(10).threads[10].sampled_at = now;
    table.expire(now);
    REQUIRE(table.at(10).name == "large");
  }
  for (const Nanos now : {10 * kSecond, 20 * kSecond}) table.expire(now);
  CHECK(table.find(10) == nullptr);
}

TEST_CASE("records that are newer than a snapshot win over it") {
  Table table;
  table.map(10, table.range(5, 7, 9));
  table.read(10, 5, {table.range(5, 8, 5), table.range(6, 8, 5)});
  CHECK(std::tuple(table.inode_at(10, 5, 9), table.inode_at(10, 6, 9)) == std::tuple(7, 8));
  table.apply(Rename{10, 10, 10, true, "next"});
  table.read(10, 5, {table.range(6, 8, 5)});
  CHECK(table.inode_at(10, 6, 11) == 0);
  CHECK(table.at(10).name == "next");
}

TEST_CASE("after lost mappings, a library holds only where a later snapshot shows it") {
  Table table;
  table.start(10, 1);
  for (const std::uint64_t page : {5, 6, 7}) table.map(10, table.range(page, page, 2));
  table.lose(lost_mappings(10, 20));
  const auto inodes = [&](Nanos time) {
    std::vector<std::uint64_t> found;
    for (const std::uint64_t page : {1, 5, 6, 7, 8}) found.push_back(table.inode_at(10, page, time));
    return found;
  };
  CHECK(inodes(15) == std::vector<std::uint64_t>{1, 0, 0, 0, 0});
  // One is kept, one replaced, one unloaded, and one new.
  table.read(10, 50, {table.range(5, 5, 50), table.range(6, 66, 50), table.range(8, 8, 50)});
  CHECK(inodes(15) == std::vector<std::uint64_t>{1, 5, 0, 0, 0});
  CHECK(inodes(25) == std::vector<std::uint64_t>{1, 5, 0, 0, 8});
  CHECK(inodes(55) == std::vector<std::uint64_t>{1, 5, 66, 0, 8});
}

TEST_CASE("libraries that take turns at one address are not vouched for by one snapshot") {
  Table table;
  table.start(10, 1);
  table.map(10, table.range(5, 6, 2));
  table.map(10, table.range(5, 5, 3));
  for (Nanos round = 1; round <= Range::kSnapshotsToSettle; ++round) {
    table.lose(lost_mappings(100 * round, 100 * round + 10));
    table.read(10, 100 * round + 50, {table.range(5, 5, 0)});
    CHECK(table.inode_at(10, 5, 100 * round + 5) == (round < Range::kSnapshotsToSettle ? 0 : 5));
    CHECK(table.inode_at(10, 5, 100 * round + 55) == 5);
  }
}

TEST_CASE("an exec whose record was lost leaves the new program nothing of the old") {
  Table table;
  table.start(10, 1);
  table.map(10, table.range(5, 5, 2));
  SECTION("its mappings tell of it") {
    table.lose({10, 20, false, true, false});
    CHECK(table.inode_at(10, 5, 12) == 5);
    table.map(10, table.range(1, 99, 15));
    table.map(10, table.range(2, 0, 15, "[vdso]"));
    CHECK(!table.at(10).has_name);
  }
  SECTION("its mappings were over its quota") {
    table.lose({10, 20, false, true, false});
    table.apply(DroppedMappings{14, 14, 10, 1 << 12, 2 << 12});
    CHECK(table.inode_at(10, 1, 14) == 0);
    table.apply(
        DroppedMappings{.time = 15, .until = 15, .pid = 10, .start = 2 << 12, .end = 3 << 12, .vdso = true});
    CHECK((!table.at(10).has_name && table.inode_at(10, 5, 16) == 0));
  }
  SECTION("they were lost too") {
    table.lose({10, 20});
    CHECK(table.inode_at(10, 1, 15) == 0);
  }
  table.read(10, 50, {}, "next");
  CHECK(table.at(10).name == "next");
  CHECK(table.inode_at(10, 1, 25) == 99);
}

TEST_CASE("a snapshot's name waits for a rename that is on its way, unless later ones were lost") {
  Table table;
  table.start(10, 1, "first");
  table.lose({10, 20, false, true, false});
  const auto [renamed, expected] =
      GENERATE(std::pair<Nanos, std::string>(9, "app"), std::pair<Nanos, std::string>(21, "first"));
  table.foresight.renamed = renamed;
  table.read(10, 50, {});
  CHECK(table.at(10).name == expected);
}

TEST_CASE("dropped mappings cost only what may lie under them") {
  Table table;
  table.start(10, 1);
  for (const std::uint64_t page : {5, 6}) table.map(10, table.range(page, page, 2));
  table.apply(DroppedMappings{3, 4, 10, 0, 6 << 12});
  CHECK(std::tuple(table.inode_at(10, 1, 5), table.inode_at(10, 5, 5), table.inode_at(10, 6, 5)) ==
        std::tuple(1, 0, 6));
}

TEST_CASE("a full table takes from the user who has most, and keeps the code that is sampled") {
  constexpr std::size_t kMost = 1 << 20;
  constexpr std::uint32_t kBystander = 2 * kPidsOfUser;
  const std::string long_path(4000, 'p');
  const std::ptrdiff_t before = heap_in_use();
  Table table(kMost);
  table.start(kBystander, 1);
  for (std::uint64_t page = 10; page < 300; ++page) table.map(kBystander, table.range(page, page, 1));
  table.start(1, 1);
  table.map(1, table.range(5, 5, 1));

  const int kind = GENERATE(0, 1, 2, 3);
  std::ptrdiff_t peak = 0;
  for (std::uint32_t i = 10; i < 12'000; ++i) {
    const Nanos now = kMinute + i;
    table.at(1).space.find(5 << 12)->sampled = true;
    table.at(1).threads[1].sampled_at = now + 1;
    if (kind == 0) table.map(1, table.range(i, 1000 + i, now, long_path));
    if (kind == 1) table.apply(Fork{now, 1, i, 1, 1});
    if (kind == 2) table.start(i, now);
    if (kind == 3) {
      table.apply(Fork{now, i, i, 1, 1});
      table.map(i, table.range(6, 1000 + i, now, long_path));
    }
    table.make_room(now);
    if (i % 64 == 0) peak = std::max(peak, heap_in_use() - before);
    if (kind >= 2) REQUIRE(table.inode_at(i, 1, now) == 1);
  }
  CHECK(table.has_forgotten());
  CHECK(peak <= static_cast<std::ptrdiff_t>(kMost / 4 * 5));
  CHECK(table.inode_at(kBystander, 299, 2 * kMinute) == 299);
  CHECK(table.inode_at(1, 5, 2 * kMinute) == 5);
}

}  // namespace pmc::process
