// SPDX-License-Identifier: GPL-2.0-or-later
// A window ends in time, whatever it is that grows in it.
#include "collect/sampler/window_builder.h"
#include "collect/sampler/window_merger.h"
#include "unit/catch.h"

namespace pmc::collect {
namespace {

constexpr std::size_t kTenMebibytes = 10U << 20U;

TEST_CASE("threads fill a window by the bytes of their names") {
  aggregate::Aggregator aggregator(false);
  std::size_t tasks = 0;
  for (; !aggregator.full() && tasks < 5000; ++tasks)
    aggregator.add(Sample{}, std::make_shared<const Task>(Task{.cgroup = std::string(4000, 'c')}), {});
  CHECK(tasks * 4000 < kTenMebibytes);
  CHECK(tasks * 4000 > kTenMebibytes / 4);
}

TEST_CASE("the frames of stacks count for a window that waits for the writer") {
  Tally tally;
  tally.window.stacks.assign(10, {std::vector<std::uint32_t>(4096)});
  CHECK(aggregate::bytes_of(tally) >= std::size_t{10} * 4096 * sizeof(std::uint32_t));
}

TEST_CASE("pieces with long names end a merged window early") {
  WindowMerger merger;
  const Window piece{.duration = kSecond, .functions = {256, {.name = std::string(4096, 'f')}}};
  std::optional<Window> whole;
  for (int pieces = 0; !whole && pieces < 20; ++pieces) whole = merger.add(piece, kHour);
  CHECK(whole.value().functions.size() * 4096 <= kTenMebibytes);
  CHECK(whole.value().functions.size() * 4096 > kTenMebibytes / 2);
}

TEST_CASE("the counting thread ends a full window itself if the cut that it asks for does not come") {
  Attribution attribution({.whole_machine = false});
  StackWalker walker(attribution, 256, {});
  std::vector<Window> windows;
  WindowBuilder builder(
      {attribution, walker, [&](Tally tally) { windows.push_back(std::move(tally.window)); }, [] {}, [] {}},
      {Event{}}, {.time = 1, .wall = kDay + 1}, false);
  constexpr std::uint32_t kSamples = 300'000;
  Batch batch{.actions = {{.kind = SamplerAction::Kind::stop, .time = kSamples + 1}}, .complete = INT64_MAX};
  batch.records.reserve(kSamples);
  for (std::uint32_t cpu = 1; cpu <= kSamples; ++cpu)
    batch.records.emplace_back(Sample{.time = cpu, .cpu = cpu});
  builder.count(std::move(batch));

  REQUIRE(windows.size() == 2);
  CHECK(windows[0].counts.size() * sizeof(Count) < kTenMebibytes / 4 * 5);
  CHECK(windows[0].counts.size() + windows[1].counts.size() == kSamples);
  CHECK(windows[1].from == windows[0].from + windows[0].duration);
  CHECK(windows[0].duration + windows[1].duration == kSamples);
}

}  // namespace
}  // namespace pmc::collect
