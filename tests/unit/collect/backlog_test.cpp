// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/backlog.h"

#include "collect/source/ring_turns.h"
#include "unit/catch.h"

namespace pmc::collect {
namespace {

template <typename Kind>
std::vector<Kind> all_of_kind(const std::vector<Record>& records) {
  std::vector<Kind> found;
  for (const Record& record : records) {
    if (const auto* kind = std::get_if<Kind>(&record)) found.push_back(*kind);
  }
  return found;
}

/// Above any real process's ID.
constexpr std::uint32_t kFlooder = 5'000'000;

}  // namespace

TEST_CASE("a backlog that nobody takes stays bounded, and accounts for what it drops") {
  Backlog backlog(100 * sizeof(Record));
  for (Nanos time = 0; time < 1000; ++time)
    backlog.push({.records = {Sample{.time = time, .event = 1}, Exit{.time = time}}});
  CHECK(backlog.congested());

  const std::vector<Record> records = backlog.take().records;
  const std::vector<Exit> exits = all_of_kind<Exit>(records);
  CHECK(records.size() <= 150);
  CHECK(all_of_kind<Sample>(records).size() + all_of_kind<Loss>(records).at(0).samples == 1000);
  CHECK(exits.size() + all_of_kind<SidebandDrops>(records).at(0).records == 1000);
  const SidebandLoss loss = all_of_kind<SidebandLoss>(records).at(0);
  CHECK((loss.time == exits.back().time + 1 && loss.until >= 999 && loss.tasks && !loss.mappings));
}

TEST_CASE("the batch that was taken counts against the backlog's bound") {
  Backlog backlog(100 * sizeof(Record));
  const auto fill_and_take = [&] {
    for (Nanos time = 0; time < 200; ++time) backlog.push({.records = {Sample{.time = time}}});
    return all_of_kind<Sample>(backlog.take().records).size();
  };
  const std::size_t first = fill_and_take();
  CHECK(first + fill_and_take() == 100);
}

TEST_CASE("a pass over full rings comes in parts, and each part is held to the backlog's bound") {
  constexpr std::size_t kRings = 256;
  Backlog backlog(100 * sizeof(Record));
  source::RingTurns turns;
  std::vector<std::size_t> drained;
  std::vector<Record> part;
  do {
    turns.take(kRings, [&](std::size_t ring) {
      drained.push_back(ring);
      part.insert(part.end(), 10, Sample{});
      return 1U << 20U;
    });
    REQUIRE(part.size() == 20);
    backlog.push_part(part);
  } while (turns.is_midway());
  CHECK((drained.size() == kRings && std::ranges::is_sorted(drained)));

  backlog.push({});
  const std::vector<Record> records = backlog.take().records;
  CHECK(records.size() <= 100);
  CHECK(all_of_kind<Sample>(records).size() + all_of_kind<Loss>(records).at(0).samples == 10 * kRings);
}

TEST_CASE("a backlog keeps many times its size of a deep stack's copies") {
  Backlog backlog(2U << 20U);
  const auto slice_at = [](std::size_t time) {
    std::vector<std::byte> slice(200'000);
    for (std::size_t at = 0; at < slice.size(); at += 50)
      slice[at] = static_cast<std::byte>(at < 500 ? time : at);
    return slice;
  };
  for (Nanos time = 0; time < 500; ++time) {
    const auto stack = std::make_shared<SampledStack>(SampledStack{.slice = slice_at(time)});
    backlog.push({.records = {Sample{.time = time, .stack = stack}}});
  }
  std::size_t whole = 0;
  for (Sample sample : all_of_kind<Sample>(backlog.take().records)) {
    restore_slice(sample);
    whole += sample.stack->slice == slice_at(sample.time) ? 1 : 0;
  }
  CHECK(whole == 500);
}

TEST_CASE("a flood of mappings pushes no other record out of the backlog") {
  Backlog backlog(8 << 20);
  const std::string path(4000, 'p');
  for (Nanos time = 0; time < 10'000; ++time) {
    backlog.push({.records = {Mapping{.time = time, .pid = kFlooder, .length = 1, .inode = 1, .path = path},
                              Sample{.time = time}}});
  }
  backlog.push({.records = {Mapping{.time = 10'000, .pid = kFlooder + 1, .inode = 2, .path = "/bystander"}}});
  CHECK(!backlog.congested());

  const std::vector<Record> records = backlog.take().records;
  const std::vector<Mapping> mappings = all_of_kind<Mapping>(records);
  CHECK(all_of_kind<Sample>(records).size() == 10'000);
  CHECK(all_of_kind<SidebandLoss>(records).empty());
  CHECK(mappings.back().path == "/bystander");
  CHECK(mappings.size() * path.size() <= FloodFilter::kBytesEachPeriod / 2);
  CHECK(mappings.size() + all_of_kind<SidebandDrops>(records).at(0).records == 10'001);
}

TEST_CASE("a vdso that is over its process's quota keeps its own time") {
  FloodFilter filter;
  for (const Mapping& mapping :
       {Mapping{3, kFlooder, kFlooder, 100, 10, 0, 0, 0, 7},
        Mapping{.time = 4, .pid = kFlooder, .start = 110, .length = 10, .path = "[vdso]"},
        Mapping{5, kFlooder, kFlooder, 120, 10, 0, 0, 0, 8}})
    CHECK(!filter.admit(mapping, FloodFilter::kBytesEachPeriod));
  std::vector<Record> records;
  filter.flush(0, records);
  std::vector<Nanos> times;
  for (const DroppedMappings& dropped : all_of_kind<DroppedMappings>(records)) {
    if (dropped.vdso) times.push_back(dropped.time);
  }
  CHECK(times == std::vector<Nanos>{4, 4});
}

TEST_CASE("what is over a process's quota is summed up") {
  FloodFilter filter;
  const auto admit = [&](const Record& record) {
    return filter.admit(record, FloodFilter::kBytesEachPeriod);
  };
  CHECK(!admit(Mapping{5, kFlooder, kFlooder, 100, 10, 0, 0, 0, 7}));
  CHECK(!admit(Mapping{3, kFlooder, kFlooder, 110, 10}));
  CHECK(!admit(Mapping{4, kFlooder, kFlooder, 500, 10}));
  CHECK(!admit(Rename{7, kFlooder, kFlooder, false, "last"}));
  CHECK(!admit(Rename{6, kFlooder, kFlooder, false, "earlier"}));
  CHECK(admit(Rename{8, kFlooder, kFlooder, true, "program"}));
  CHECK(admit(Fork{9, kFlooder + 1, kFlooder + 1, kFlooder, kFlooder}));

  std::vector<Record> records;
  filter.flush(0, records);
  const DroppedMappings dropped = all_of_kind<DroppedMappings>(records).at(0);
  CHECK(std::tuple(dropped.time, dropped.until, dropped.start, dropped.end, dropped.anonymous) ==
        std::tuple(3, 5, 100, 120, false));
  const Mapping anonymous = all_of_kind<Mapping>(records).at(0);
  CHECK(std::tuple(anonymous.start, anonymous.length, anonymous.inode) == std::tuple(500, 10, 0));
  CHECK(all_of_kind<Rename>(records).at(0).name == "last");
  CHECK(all_of_kind<SidebandDrops>(records).at(0).records == 4);
  CHECK(!filter.admit(Mapping{.pid = kFlooder}, 1));
  filter.flush(FloodFilter::kPeriod, records);
  CHECK(filter.admit(Mapping{.pid = kFlooder}, 1));
}

}  // namespace pmc::collect
