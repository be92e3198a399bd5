// SPDX-License-Identifier: GPL-2.0-or-later
// What is written is what is read.

#include "store/codec/codec.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {

TEST_CASE("every sample comes back under its keys, and totals are exact down to the function") {
  const std::uint64_t seed = GENERATE(range(0, 12));
  Dice dice(seed);
  const std::vector<Samples> all = dice.samples(1 + dice.below(400), 40, seed % 2 == 0);
  Sums finest;
  Sums totals;
  Sums stacks;
  for (const Samples& s : all) {
    const std::string function = s.container + " " + s.process + " " + s.module + " " + s.function +
                                 (s.mode == Mode::user ? " user" : " kernel");
    finest[function + " " + std::to_string(s.pid) + " " + std::to_string(s.cpu)] += s.count;
    totals[function] += s.count * s.weight;
    stacks[stack_of(s)] += s.count;
  }
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, all)});

  CHECK(samples_of(profile_by(dir.path(), {"container", "process", "function", "mode", "pid", "cpu"})) ==
        finest);
  CHECK(totals_of(profile_by(dir.path(), {"container", "process", "function", "mode"})) == totals);
  CHECK(stacks_of(dir.path()) == stacks);
  const auto total_by = [&](const char* key) {
    return profile_by(dir.path(), {key}).overview.events[0].amount.total;
  };
  CHECK(total_by("address") == total_by("module"));
}

TEST_CASE("a function's total is split among its CPUs without bias") {
  // CPU 0's samples are 10% heavier: less than the rounding of any one row.
  std::vector<Samples> all;
  std::array<double, 2> truth{};
  Dice dice(1);
  for (int function = 0; function < 1500; ++function) {
    for (const std::uint32_t cpu : {0U, 1U}) {
      all.push_back({.function = "f" + std::to_string(function),
                     .weight = (cpu == 0 ? 1'100'000 : 1'000'000) + dice.below(1000),
                     .cpu = cpu});
      truth[cpu] += static_cast<double>(all.back().weight);
    }
  }
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, all)});
  Sums totals = totals_of(profile_by(dir.path(), {"cpu"}));
  CHECK(totals["0"] == Approx(truth[0]).epsilon(0.01));
  CHECK(totals["1"] == Approx(truth[1]).epsilon(0.01));
}

TEST_CASE("equal weights come back exactly for every address") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.count = 3, .weight = 1'003'009, .offset = 0x10},
                                            {.count = 7, .weight = 1'003'009, .offset = 0x21},
                                            {.count = 1, .weight = 1'003'009, .offset = 0x2f}})});
  CHECK(totals_of(profile_by(dir.path(), {"address"})) ==
        Sums{{"app main+0x10", 3 * 1'003'009}, {"app main+0x20", 8 * 1'003'009}});
}

TEST_CASE("huge weights, weights of nothing and empty windows are kept") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{"huge", 1, 1ULL << 62U},
                                            {"huge", 2, 1, "cycles", "app", "aa11", 64},
                                            {"weightless", 4, 0},
                                            {.function = "weightless", .weight = 0, .cpu = 1}}),
                      window_of(kMidnight + kWindow, {})});
  const query::Profile profile = profile_by(dir.path(), {"function", "cpu"});
  CHECK(totals_of(profile) ==
        Sums{{"app huge 0", (1ULL << 62U) + 2}, {"app weightless 0", 0}, {"app weightless 1", 0}});
  CHECK(profile.overview.windows == 2);
}

TEST_CASE("what was counted but not sampled keeps its total, also when it is rolled up") {
  const bool stacks = GENERATE(false, true);
  std::vector<Samples> all = Dice(3).samples(1000, 2000, stacks);
  const std::size_t first = all.size();
  for (const std::uint32_t cpu : {0U, 1U, 2U})
    all.push_back({.function = "missed", .module = "m", .cpu = cpu});
  for (const std::uint32_t cpu : {0U, 1U}) all.push_back({.function = "mixed", .module = "m", .cpu = cpu});
  all.back().count = 50'000;
  Window window = window_of(kMidnight, all);
  for (std::size_t index = 0; index < 4; ++index) {
    window.counts[first + index].samples = 0;
    window.counts[first + index].total = 7 + index * 1'000'003;
  }
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = 8U << 20U}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  REQUIRE(writer.append(window));
  const auto totals_at = [&](query::Grain grain) {
    struct Collector : query::Visitor {
      Sums sums;
      void hit(const query::Hit& hit) override {
        const std::string place = hit.thread == nullptr ? "" : " " + std::to_string(hit.cpu);
        sums[(hit.code == nullptr ? "m" : hit.code->name) + place] += hit.amount.total;
        sums["samples"] += hit.amount.samples;
      }
    } collector;
    query::History({.dirs = {dir.path()}, .filter = {.patterns = {{"module", {"m"}}}}}, kMidnight)
        .scan({grain}, collector);
    return collector.sums;
  };
  CHECK(totals_at(query::Grain::instruction) == Sums{{"missed 0", 7},
                                                     {"missed 1", 1'000'010},
                                                     {"missed 2", 2'000'013},
                                                     {"mixed 0", 3'000'016},
                                                     {"mixed 1", 50'000'000},
                                                     {"samples", 50'000}});
  maintain(writer, kMidnight + 8 * kDay);
  CHECK(totals_at(query::Grain::stack) ==
        Sums{{"missed", 3'000'030}, {"mixed", 53'000'016}, {"samples", 50'000}});
  CHECK(totals_at(query::Grain::module) == Sums{{"m", 56'000'046}, {"samples", 50'000}});
}

TEST_CASE("sections from a later version are skipped") {
  std::array<store::Column, 1> columns;
  columns[0].put_text("branch records");
  std::string blob;
  store::add_section(blob, static_cast<store::Tag>(200), columns);  // NOLINT(*EnumCastOutOfRange)
  blob += store::encode_detail({.groups = {{{1, 2, {}, 3}, {5, 50}}}});
  const store::Detail detail = store::decode_detail(blob, store::Depth::stacks);
  REQUIRE(detail.groups.size() == 1);
  CHECK(detail.groups[0].amount.total == 50);
}

TEST_CASE("a window that points outside its tables is dropped and counted") {
  const TempDir dir;
  store::Writer writer(dir.path(), {});
  writer.begin_run(run_at(kMidnight));
  Window broken = window_of(kMidnight, {{.count = 5}});
  broken.counts[0].key.frame = 99;
  CHECK_FALSE(writer.append(broken));
  CHECK(writer.health().samples_dropped == 5);
  CHECK(writer.append(window_of(kMidnight + kWindow, {{}})));
}

}  // namespace made_up
