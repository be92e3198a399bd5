// SPDX-License-Identifier: GPL-2.0-or-later
// Names that come after their windows. The expected answers are those of a store that had them on time.
#include "store/local/local_scan.h"
#include "store/local/replay.h"
#include "store/memory_scan.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

Module pending_form(const Module& module) {
  return {module.kind, "file:" + module.name, module.name, module.path, "", true};
}

/// The window as it is cut while the file of `module` has not been read. `later` gets the late frames.
Window without_names(Window window, const std::string& module, Window& later) {
  for (Frame& frame : window.frames) {
    const Function real = window.functions[frame.function];
    const Module home = window.modules[real.module];
    if (home.name != module) continue;
    later.modules.push_back(home);
    later.functions.emplace_back(real).module = static_cast<std::uint32_t>(later.modules.size() - 1);
    later.modules.push_back(pending_form(home));
    later.late_frames.push_back({static_cast<std::uint32_t>(later.modules.size() - 1),
                                 {static_cast<std::uint32_t>(later.functions.size() - 1), frame.offset}});
    window.modules.push_back(pending_form(home));
    window.functions.emplace_back(bare_offset(frame.offset, module)).module =
        static_cast<std::uint32_t>(window.modules.size() - 1);
    frame.function = static_cast<std::uint32_t>(window.functions.size() - 1);
  }
  return window;
}

/// The same windows twice. In `late`, only the last one brings the names of lib0.
struct TwoHistories {
  TwoHistories(std::uint64_t seed, int windows, std::size_t rows) {
    Dice dice(seed);
    for (int index = 0; index <= windows; ++index) {
      Window window =
          window_of(kMidnight + kHour + (index - 3) * kWindow, dice.samples(rows, 20, index % 2 == 0));
      Count branch = window.counts[0];
      branch.key.stack = kNoStack;
      window.operations.push_back({branch, Outcome::predicted, window.counts[1].key.frame});
      on_time.push_back(window);
    }
    Window last = on_time.back();
    for (int index = 0; index < windows; ++index) late.push_back(without_names(on_time[index], "lib0", last));
    late.push_back(last);
  }

  std::vector<Window> on_time;
  std::vector<Window> late;
};

/// All that a Scan holds, without its IDs. Totals are left out where they are not exact.
Sums contents_of(store::Scan& scan) {
  const auto module_at = [&](store::Id id) {
    const Module module = scan.module(id);
    return module.identity + " " + module.name + (module.pending ? " pending" : "");
  };
  const auto code_at = [&](const store::Site& site) {
    if (site.function == 0) return std::string("[folded]");
    const Function function = scan.function(site.function).function;
    return module_at(function.module) + " " + function.name + "+" + std::to_string(site.offset);
  };
  Sums sums;
  const auto add_summary = [&](const std::string& at, const store::Summary& summary) {
    for (const auto& [key, amount] : summary.groups) {
      const std::string name = at + scan.owner(key.owner).process +
                               module_at(store::module_of_code(key.code)) +
                               (store::code_is_named(key.code) ? "" : " unnamed");
      sums[name + " samples"] += amount.samples;
      sums[name + " total"] += amount.total;
    }
  };
  for (const WindowSpan& hour : scan.hours()) {
    const std::optional<store::Summary> sum = scan.hour_summary(hour.id);
    if (sum) add_summary("hours ", *sum);
    for (const WindowSpan& window : scan.windows(hour)) {
      const std::string at = std::to_string(window.from) + " ";
      add_summary(at, scan.summary(window.id));
      if (!sum) add_summary("hours ", scan.summary(window.id));
      for (const auto& [key, amount] : scan.detail(window.id, store::Depth::groups).groups) {
        sums[at + code_at({key.code}) + " total"] += amount.total;
        ++sums[at + "groups"];
      }
      const store::Detail detail = scan.detail(window.id, store::Depth::stacks);
      for (const store::Row& row : detail.rows) {
        std::string name = at + code_at({detail.groups[row.group].key.code, row.offset});
        if (!detail.thread_cpus.empty())
          name += " cpu " + std::to_string(detail.thread_cpus[row.thread_cpu].cpu);
        for (auto node = row.stack; node != kNoStack && node >= store::kStackRoots;
             node = detail.stacks.nodes[node].parent)
          name += ";" + code_at(detail.stacks.sites[detail.stacks.nodes[node].frame]);
        sums[name] += row.samples;
      }
      for (const auto& [key, amount, latency] : scan.detail(window.id, store::Depth::operations).operations)
        sums[at + code_at({key.group.code, key.offset}) + " to " + code_at(key.target)] += amount.samples;
    }
  }
  return sums;
}

Sums contents_of(const std::string& dir) {
  return contents_of(*store::open_scan(dir));
}

std::int64_t number_in(const std::string& dir, const char* sql) {
  return store::open_for_reading(dir)->number(sql).value_or(-1);
}

}  // namespace

TEST_CASE("late frames leave a store and memory as if the names had been on time") {
  const TwoHistories histories(GENERATE(range(0, 3)), 6, 40);
  const TempDir expected;
  const TempDir dir;
  record(expected.path(), histories.on_time);
  record(dir.path(), histories.late);
  CHECK(contents_of(dir.path()) == contents_of(expected.path()));
  const char* functions = "SELECT count(*) FROM functions";
  CHECK(number_in(dir.path(), functions) == number_in(expected.path(), functions));
  CHECK(number_in(dir.path(), "SELECT count(summary) FROM hours") == 2);
  CHECK(number_in(dir.path(), "SELECT count(*) FROM joins") == 0);

  store::MemoryScan memory;
  for (const Window& window : histories.late) memory.add(run_at(kMidnight), window);
  CHECK(contents_of(memory) == contents_of(expected.path()));

  // A replay still knows the windows whose functions have changed.
  store::Writer writer(dir.path(), store::Limits::none());
  store::ReplayTotals totals;
  store::Replay replay(writer, dir.path(), run_at(histories.late[0].from), totals);
  for (const Window& window : histories.late) replay.add(window, false);
  CHECK(totals.added == 0);
}

TEST_CASE("names that are late for many windows show at once, and while those are rewritten or rolled up") {
  const TwoHistories histories(7, 70, 4);
  const bool rolled_up = GENERATE(false, true);
  const TempDir expected;
  const TempDir dir;
  record(expected.path(), histories.on_time);
  record(dir.path(), histories.late);
  REQUIRE(number_in(dir.path(), "SELECT count(*) FROM joins") > 0);
  CHECK(contents_of(dir.path()) == contents_of(expected.path()));
  for (const std::string& path : {expected.path(), dir.path()}) {
    store::Writer writer(path, {.reserve = false}, kMidnight);
    if (rolled_up) maintain(writer, kMidnight + 3 * kDay);
    writer.begin_run(run_at(kMidnight + kDay));
    REQUIRE(writer.append(window_of(kMidnight + kDay, {{}})));
  }
  CHECK(number_in(dir.path(), "SELECT count(*) FROM joins") == 0);
  CHECK(contents_of(dir.path()) == contents_of(expected.path()));
}

TEST_CASE("pending code outlasts a restart and a roll-up that folds all else, and is then named") {
  std::vector<Samples> all{{.function = "hot", .count = 2, .module = "lib0"}};
  for (std::uint64_t offset = 1; offset <= 50; ++offset)
    all.push_back({.function = "hot", .module = "lib0", .offset = offset});
  for (int index = 0; index < 600; ++index) all.push_back({"f" + std::to_string(index)});
  const TempDir dir;
  Window later = window_of(kMidnight + kDay, {{}});
  const Window first = without_names(window_of(kMidnight, all), "lib0", later);
  record(dir.path(), {first});

  store::Writer writer(dir.path(), {.max_size = 4U << 20U, .reserve = false}, kMidnight);
  maintain(writer, kMidnight + 8 * kDay);
  REQUIRE(samples_of(profile_by(dir.path(), {"function"}))["app [rare functions]"] == 600);
  const std::vector<PendingModule> pending = writer.pending_modules();
  REQUIRE(pending.size() == 1);
  CHECK(pending[0].module == pending_form(first.modules[0]));
  CHECK(pending[0].offsets.size() == 51);
  CHECK(pending[0].offsets[0] == first.frames[0].offset);

  writer.begin_run(run_at(later.from));
  REQUIRE(writer.append(later));
  CHECK(writer.pending_modules().empty());
  CHECK(samples_of(profile_by(dir.path(), {"function"}))["lib0 hot"] == 52);
  CHECK(profile_by(dir.path(), {"module"}).overview.events[0].unnamed.empty());
}

TEST_CASE("a late name is for the generated code of earlier windows, and leaves their summaries named") {
  const auto generated = [](int index, std::uint64_t samples) {
    Window window = window_of(kMidnight + index * kWindow, {{.function = "?", .count = samples}});
    window.modules[0] = {ModuleKind::jit, "runtime 1", "[jit]"};
    window.functions[0] = {0, 0x1000, 1, "[jit]+0x1000", false};
    window.frames[0].offset = 0x1000;
    return window;
  };
  std::vector<Window> windows{generated(0, 1), generated(1, 2), generated(2, 4)};
  windows[2].late_names = {{0, 0x1000, 1, "first"}};
  const TempDir dir;
  record(dir.path(), windows);
  CHECK(samples_of(profile_by(dir.path(), {"function"})) ==
        Sums{{"[jit] first", 3}, {"[jit] [jit]+0x1000", 4}});
  CHECK(profile_by(dir.path(), {"module"}).overview.events[0].unnamed.at(0).amount.samples == 4);
  CHECK(store::Writer(dir.path(), store::Limits::none()).pending_modules() ==
        std::vector<PendingModule>{{windows[0].modules[0], {0x1000}}});
  store::MemoryScan memory;
  for (const Window& window : windows) memory.add(run_at(kMidnight), window);
  CHECK(contents_of(memory) == contents_of(dir.path()));
}

TEST_CASE("a late name reaches the windows in which its function's file was still pending") {
  const Window unnamed = window_of(kMidnight, {{.function = "?f", .count = 3, .offset = 8}});
  Window read = window_of(kMidnight + kWindow, {{"?f"}});
  const Window pending = without_names(unnamed, "app", read);
  Window named = window_of(kMidnight + 2 * kWindow, {{"main"}});
  named.late_names.emplace_back(unnamed.functions[0]).name = "f";
  const TempDir dir;
  record(dir.path(), {pending, read, named});
  CHECK(samples_of(profile_by(dir.path(), {"function"})) == Sums{{"app f", 4}, {"app main", 1}});
}

TEST_CASE("names that always come long after their code do not pile up, or hold up prompt ones") {
  constexpr int kLag = 70;
  const TempDir dir;
  store::Writer writer(dir.path(), store::Limits::none());
  writer.begin_run(run_at(kMidnight));
  const auto code = [](const char* stem, int index) { return Samples{stem + std::to_string(index)}; };
  for (int index = 0; index < kLag + 12; ++index) {
    Window window = window_of(kMidnight + index * kWindow, {code("?slow", index), code("?quick", index), {}});
    for (const Samples& earlier : {code("?slow", index - kLag), code("?quick", index - 1)}) {
      window.late_names.push_back(window_of(0, {earlier}).functions[0]);
      window.late_names.back().name.erase(0, 1);
    }
    REQUIRE(writer.append(window));
    REQUIRE(number_in(dir.path(), "SELECT count(*) FROM joins") <= 2);
  }
  CHECK(profile_by(dir.path(), {"module"}).overview.events[0].unnamed.at(0).amount.samples == kLag + 1);
}

TEST_CASE("a module whose late names wait in great numbers is refused more, and another is not") {
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = 1U << 20U}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  std::vector<Samples> all{{"?last"}, {.function = "?other", .module = "lib"}};
  for (int index = 0; index < 200; ++index) all.push_back({"?" + std::to_string(index)});
  Window waiting = window_of(kMidnight, all);
  int windows = 0;
  const auto append = [&](Window window) {
    window.from = kMidnight + windows++ * kWindow;
    REQUIRE(writer.append(window));
  };
  append(waiting);
  while (windows < 70) append(window_of(0, {{}}));
  append(waiting);
  for (Function& function : waiting.functions) function.name.erase(0, 1);
  append(
      {.modules = waiting.modules, .late_names = {waiting.functions.begin() + 2, waiting.functions.end()}});
  append({.modules = waiting.modules, .late_names = {waiting.functions[0], waiting.functions[1]}});
  Sums functions = samples_of(profile_by(dir.path(), {"function"}));
  CHECK((functions["app 199"] == 2 && functions["app ?last"] == 2 && functions["lib other"] == 2));
}

TEST_CASE("a late frame also serves its own window, and an offset that was given up on") {
  const Window named = window_of(kMidnight, {{.function = "f", .offset = 8}});
  Window answer = window_of(kMidnight + kWindow, {});
  Window first = without_names(named, "app", answer);
  const TempDir dir;
  SECTION("its own window") {
    first.late_frames = {{1, named.frames[0]}};
    record(dir.path(), {first});
  }
  SECTION("given up on") {
    first.modules[1].pending = false;
    record(dir.path(), {first, answer});
  }
  CHECK(samples_of(profile_by(dir.path(), {"function"})) == Sums{{"app f", 1}});
}

}  // namespace made_up
