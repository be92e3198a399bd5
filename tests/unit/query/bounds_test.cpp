// SPDX-License-Identifier: GPL-2.0-or-later
// Scans under bounds, as the daemon makes them.
#include <set>

#include "query/calls/stacks.h"
#include "unit/catch.h"
#include "unit/store/hog.h"

namespace made_up {
namespace {

constexpr std::size_t kTightBounds = 256U << 10U;

struct BoundedExport {
  Sums stacks;
  std::vector<std::string> notes;
  std::size_t bytes = 0;  ///< The least that its call tree can take.
};

BoundedExport export_of(const query::Selection& selection, const std::vector<std::string>& by,
                        const std::optional<query::Bounds>& bounds) {
  query::History history(selection, kMidnight + kDay);
  if (bounds) history.set_bounds(*bounds);
  query::StackShape shape = query::shape_for(by, 1);
  shape.reads_files = false;
  query::StackTree tree(shape, query::Stackless::nothing);
  const query::StackProfile profile = query::read_stacks(history, tree);
  BoundedExport result{.notes = profile.overview.notes, .bytes = tree.trie().nodes().size() * 24};
  for (const query::TreeFrame& frame : tree.frames())
    result.bytes += sizeof frame + 2 * frame.function.size();
  for (const query::Leaf& leaf : profile.steps.at(0).events.at(0).leaves) {
    Names path;
    for (const std::uint32_t frame : tree.trie().path(leaf.node))
      path.push_back(tree.frames()[frame].label());
    result.stacks[path_text(path)] += leaf.amount.samples;
  }
  return result;
}

std::uint64_t all_in(const Sums& sums) {
  std::uint64_t all = 0;
  for (const auto& [name, samples] : sums) all += samples;
  return all;
}

/// Four windows with the bystander and the hog.
struct HogStore {
  explicit HogStore(const Hog& hog) {
    Dice dice(5);
    std::vector<Window> windows;
    for (int index = 0; index < 4; ++index)
      add_hog(windows.emplace_back(window_of(kMidnight + index * kWindow, bystander_samples())), dice, hog,
              self);
    record(dir.path(), windows);
  }
  BoundedExport tight(const std::vector<std::string>& by, std::size_t stacks = 0) const {
    return export_of({.dirs = {dir.path()}}, by, query::Bounds{.bytes = kTightBounds, .stacks = stacks});
  }

  TempDir dir;
  Sums self{{"c", 80}};
};

TEST_CASE("bounds that are not reached change no export, whatever its keys and filter") {
  Dice dice(4);
  const TempDir dir;
  for (const char* host : {"alpha", "beta"}) {
    record(dir.path(),
           {window_of(kMidnight, dice.samples(60, 20, true)),
            window_of(kMidnight + kWindow, dice.samples(60, 20, false))},
           run_at(kMidnight, host));
  }
  const std::vector<std::vector<std::string>> keys{
      {"function"}, {"module", "mode"}, {"address", "tid"}, {"container", "pid", "cpu"}, {"host", "thread"}};
  for (const query::Filter& filter :
       {query::Filter(), query::Filter{.patterns = {{"pid", {"101", "102"}}, {"function", {"f*"}}}},
        query::Filter{.patterns = {{"under", {"f1*"}}}, .excluded = {{"under", {"f2"}}}}}) {
    for (const std::vector<std::string>& by : keys) {
      const query::Selection selection{.dirs = {dir.path()}, .filter = filter};
      const BoundedExport bounded = export_of(selection, by, query::Bounds{.bytes = 16U << 20U});
      CHECK(bounded.stacks == export_of(selection, by, std::nullopt).stacks);
      CHECK(bounded.notes.empty());
    }
  }
}

TEST_CASE("under bounds the hog's stacks are folded, and the bystander's and all self figures stay") {
  const HogStore store({.samples = 300, .depth = 30});
  const BoundedExport result = store.tight({"function"});
  CHECK(result.bytes <= kTightBounds);
  CHECK(starting_with(result.stacks, "start") == bystander_stacks(4));
  CHECK(by_innermost(result.stacks) == store.self);
  CHECK(mentions(result.notes, "all of hog: [rare callers]"));
  CHECK(mentions(result.notes, "To bound the daemon's memory"));

  const BoundedExport few = store.tight({"function"}, 100);
  CHECK(result.stacks.size() > 100);
  CHECK(few.stacks.size() <= 100);
  CHECK(starting_with(few.stacks, "start") == bystander_stacks(4));
  CHECK(by_innermost(few.stacks) == store.self);
}

TEST_CASE("under bounds the hog loses addresses and threads, and the bystander keeps them") {
  const HogStore store({.samples = 500, .depth = 3});
  const BoundedExport result = store.tight({"address", "tid"});
  CHECK(result.bytes <= kTightBounds);
  CHECK(all_in(result.stacks) == 2080);
  CHECK(by_innermost(starting_with(result.stacks, "tid 101;start+0x0;a")) == Sums{{"c+0x0", 80}});
  CHECK(all_in(starting_with(result.stacks, "[rolled up];")) > 1000);
  CHECK(mentions(result.notes, "rarest addresses, threads"));
}

TEST_CASE("a function that stays under bounds has all of its samples, however many and long the names are") {
  const std::size_t name_length = GENERATE(0, 4000);
  const HogStore store(
      {.samples = 1500, .functions = name_length == 0 ? 3000U : 300U, .name_length = name_length});
  const BoundedExport result = store.tight({"function"});
  CHECK(result.bytes <= kTightBounds);
  CHECK(starting_with(result.stacks, "start") == bystander_stacks(4));
  const Sums self = by_innermost(result.stacks);
  const Sums kept = starting_with(self, "h");
  CHECK(kept.size() > 3);
  for (const auto& [function, samples] : kept) CHECK(samples == store.self.at(function));
  CHECK(all_in(kept) + self.at("[rare functions]") == 6000);
  CHECK(mentions(result.notes, "rarest functions"));

  // A filter is tested before anything is folded.
  const auto& [rare, samples] = *store.self.rbegin();
  const query::Selection one{.dirs = {store.dir.path()}, .filter = {.patterns = {{"function", {rare}}}}};
  CHECK(export_of(one, {"function"}, query::Bounds{.bytes = kTightBounds}).stacks ==
        Sums{{"main;" + rare, samples}});
}

/// Each window has 300 new modules and processes of one sample, and "steady", which is no commoner in the
/// first.
void record_many_modules(const std::string& dir) {
  std::vector<Window> windows;
  for (std::uint64_t index = 0; index < 5; ++index) {
    std::vector<Samples> all{
        {.count = 1 + 50 * index, .module = "steady", .build = "b" + std::to_string(index)}};
    for (std::uint64_t number = 0; number < 300; ++number) {
      const std::string name = "m" + std::to_string(index * 300 + number);
      all.push_back({.module = name, .build = name, .process = name});
    }
    windows.push_back(window_of(kMidnight + static_cast<Nanos>(index) * kWindow, all));
  }
  record(dir, windows);
}

TEST_CASE("a report under bounds sums the rarest modules up, and is exact for the others") {
  const TempDir dir;
  record_many_modules(dir.path());
  query::History history({.dirs = {dir.path()}}, kMidnight + kDay);
  history.set_bounds({.bytes = 128U << 10U, .module_names = true});
  const query::Profile profile = query::make_profile(history, {});
  const Sums rows = samples_of(profile);
  CHECK(rows.size() <= 33);
  CHECK(rows.at("steady") == 505);
  CHECK(all_in(rows) == 2005);
  CHECK(profile.overview.windows == 5);
  CHECK(profile.overview.events.at(0).amount.samples == 2005);
  CHECK(profile.overview.events.at(0).unfiltered.samples == 2005);
  CHECK(mentions(profile.overview.notes, "[rare modules]"));
  CHECK(mentions(profile.overview.notes, "Several builds of steady"));
}

TEST_CASE("an export under bounds sums the rarest modules and processes up") {
  const TempDir dir;
  record_many_modules(dir.path());
  const BoundedExport result =
      export_of({.dirs = {dir.path()}}, {"process"}, query::Bounds{.bytes = kTightBounds});
  CHECK(result.bytes <= kTightBounds);
  CHECK(all_in(result.stacks) == 2005);
  CHECK(all_in(starting_with(result.stacks, "app;")) == 505);
  CHECK(result.stacks.at("[rare processes];[rare modules]") > 1000);
}

TEST_CASE("under bounds only the longest gaps are listed, and a scan can be abandoned") {
  Window window = window_of(kMidnight, {{"main"}});
  for (Nanos gap = 1; gap <= 3000; ++gap)
    window.gaps.push_back({kMidnight + gap * kSecond, gap == 7 ? 9 : 5, "busy"});
  const TempDir dir;
  record(dir.path(), {window});
  query::History history({.dirs = {dir.path()}}, kMidnight + kDay);
  history.set_bounds({.bytes = kTightBounds, .module_names = true});
  const query::Overview overview = query::make_profile(history, {}).overview;
  CHECK(overview.gaps.size() <= 1000);
  CHECK(std::ranges::count(overview.gaps, 9,
                           [](const query::HostGap& entry) { return entry.gap.duration; }) == 1);
  CHECK(mentions(overview.notes, "longest gaps"));

  history.set_bounds({.bytes = kTightBounds, .abandoned = [] { return true; }});
  CHECK_THROWS_AS(query::make_profile(history, {}), Error);
}

}  // namespace
}  // namespace made_up
