// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/window_merger.h"

#include "unit/catch.h"

namespace pmc::collect {
namespace {

/// One second in which `name` was sampled, and called from `name` + "_caller".
Window second_of(int second, const std::string& name) {
  return {.from = second * kSecond,
          .monotonic_from = second * kSecond,
          .duration = kSecond,
          .events = {{{.name = "cycles"}, 5, {.throttled = 1, .lost = {2}, .late = 3}}},
          .modules = {{.name = name + ".so"}},
          .functions = {{.name = name + "_caller"}, {.name = name}},
          .frames = {{0}, {1}},
          .stacks = {{{0}}},
          .tasks = {{.process = name}},
          .counts = {{{.frame = 1, .stack = 0}, 1, 10}, {{.frame = 1}, 2, 20}},
          .cpu_times = {{0, 1, 2, 3}}};
}

TEST_CASE("pieces become one window in which every count keeps its names") {
  WindowMerger merger;
  const std::vector<std::string> names{"a", "b", "c"};
  CHECK(!merger.add(second_of(7, "a"), 3 * kSecond));
  CHECK(!merger.add(second_of(8, "b"), 3 * kSecond));
  CHECK(merger.open_since() == 7 * kSecond);
  const Window whole = merger.add(second_of(9, "c"), 3 * kSecond).value();
  CHECK(!merger.flush());

  CHECK((whole.from == 7 * kSecond && whole.duration == 3 * kSecond));
  CHECK(whole.events ==
        std::vector<EventSpan>{{{.name = "cycles"}, 15, {.throttled = 3, .lost = {6}, .late = 9}}});
  CHECK(whole.cpu_times == std::vector<CpuTime>{{0, 3, 6, 9}});
  REQUIRE(whole.counts.size() == 6);
  for (std::size_t piece = 0; piece < names.size(); ++piece) {
    const CountKey& key = whole.counts[2 * piece].key;
    const Function& function = whole.functions.at(whole.frames.at(key.frame).function);
    const Frame& caller = whole.frames.at(whole.stacks.at(key.stack).frames.at(0));
    CHECK(function.name == names[piece]);
    CHECK(whole.modules.at(function.module).name == names[piece] + ".so");
    CHECK(whole.functions.at(caller.function).name == names[piece] + "_caller");
    CHECK(whole.tasks.at(key.task).process == names[piece]);
    CHECK(whole.counts[2 * piece + 1].key.stack == kNoStack);
  }
}

TEST_CASE("names that came late stay with their modules") {
  WindowMerger merger;
  merger.add(second_of(0, "a"), kHour);
  Window piece = second_of(1, "b");
  piece.late_names = {{.name = "compiled"}};
  merger.add(piece, kHour);
  const Window whole = merger.flush().value();
  REQUIRE(whole.late_names.size() == 1);
  CHECK(whole.modules.at(whole.late_names[0].module).name == "b.so");
}

TEST_CASE("only a trusted mark ends a joined window early") {
  WindowMerger merger;
  Window piece = second_of(0, "a");
  piece.markers = {{.name = "anyone's"}};
  CHECK(!merger.add(piece, kHour));
  piece.markers = {{.name = "deploy", .trusted = true}};
  CHECK(merger.add(piece, kHour).value().markers.size() == 2);
}

}  // namespace
}  // namespace pmc::collect
