// SPDX-License-Identifier: GPL-2.0-or-later
// No program's names or windows push out another's history.
#include <fmt/core.h>

#include "base/os/file.h"
#include "base/text/name_length.h"
#include "store/local/dictionary_use.h"
#include "store/local/schema.h"
#include "store/memory_scan.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

constexpr std::uint64_t kSmallLimit = 1U << 20U;

Samples bystander(const std::string& function = "serve") {
  return {.function = function,
          .count = 5,
          .module = "server",
          .process = "server",
          .container = "quiet",
          .pid = 7,
          .callers = {"loop", "main"}};
}

/// A store with a small limit, in which a bystander has five samples in every window.
struct SharedStore {
  void add(std::vector<Samples> all, const std::function<void(Window&)>& change = {}) {
    for (const Samples& samples : all) added += samples.count;
    all.push_back(bystander());
    Window window = window_of(kMidnight + windows * kWindow, all);
    if (change) change(window);
    REQUIRE(writer.append(window));
    maintain(writer, kMidnight + ++windows * kWindow);
    REQUIRE(writer.health().problem.empty());
    REQUIRE(writer.health().bytes <= kSmallLimit);
  }

  [[nodiscard]] Sums by(const char* key) const { return samples_of(profile_by(dir.path(), {key})); }
  [[nodiscard]] std::int64_t number(const char* sql) const {
    return store::open_for_reading(dir.path())->number(sql).value_or(0);
  }

  /// All samples are there, the bystander's under their names, and a newcomer gets its name too.
  void check_fair() {
    add({{.function = "fresh", .count = 9, .module = "newcomer", .process = "newcomer", .container = "new"}});
    const query::Profile profile = profile_by(dir.path(), {"function"});
    CHECK(profile.overview.windows == static_cast<std::uint64_t>(windows));
    CHECK(profile.overview.events[0].amount.total == 1000 * (added + 5 * windows));
    Sums functions = samples_of(profile);
    CHECK(functions["server serve"] == 5UL * windows);
    CHECK(functions["newcomer fresh"] == 9);
    CHECK(std::ranges::none_of(
        functions, [](const auto& row) { return row.first.find("[damaged]") != std::string::npos; }));
    Sums processes = by("process");
    CHECK(processes["server"] == 5UL * windows);
    CHECK(processes["newcomer"] == 9);
    CHECK(stacks_of(dir.path())["main;loop;serve"] == 5UL * windows);
  }

  TempDir dir;
  store::Writer writer{dir.path(), {.max_size = kSmallLimit}, kMidnight};
  RunId run = writer.begin_run(run_at(kMidnight));
  int windows = 0;
  std::uint64_t added = 0;
};

std::string long_name(int window, int index, std::size_t length) {
  return fmt::format("{:_<{}}", fmt::format("n{}_{}", window, index), length);
}

}  // namespace

TEST_CASE("a name is stored once and at most so long, however many functions and builds bear it") {
  SharedStore store;
  const std::string name(16'000, 'x');
  for (int build = 0; build < 5; ++build) {
    store.add(std::vector<Samples>(100, {.build = std::to_string(build)}), [&](Window& window) {
      for (std::size_t index = 0; index < 100; ++index) {
        window.functions[index].name = name;
        window.functions[index].start = window.frames[index].offset = index << 12U;
      }
    });
  }
  CHECK(store.number("SELECT count(*) FROM names WHERE name LIKE 'xx%'") == 1);
  CHECK(store.number(
            "SELECT count(*) FROM functions JOIN names ON names.id = name_id WHERE names.name LIKE 'xx%'") ==
        500);
  CHECK(store::open_scan(store.dir.path())->function(1).function.name == text::cut_name(name));
  store.check_fair();
}

TEST_CASE(
    "a program with endless names has its further functions stored by offset, and the report says why") {
  SharedStore store;
  for (int window = 0; window < 12; ++window) {
    std::vector<Samples> all;
    for (int index = 0; index < 50; ++index) all.push_back({long_name(window, index, 3000)});
    store.add(all);
  }
  const query::Profile profile = profile_by(store.dir.path(), {"function"});
  CHECK(samples_of(profile)["app " + long_name(0, 0, 3000)] == 1);
  const std::uint64_t start = window_of(0, {{long_name(11, 49, 3000)}}).functions[0].start;
  CHECK(samples_of(profile)["app " + bare_offset(start, "app").name] == 1);
  CHECK(profile.overview.events[0].unnamed.at(0).reason.ends_with("raise --max-size"));
  CHECK(profile_by(store.dir.path(), {"module"}).overview.events[0].unnamed.at(0).amount.samples ==
        profile.overview.events[0].unnamed.at(0).amount.samples);
  CHECK(store.writer.take_prunings().empty());
  store.check_fair();
}

TEST_CASE("a flood of names, in any of its forms, costs only those who send it") {
  enum Flood : std::uint8_t {
    builds,
    programs,
    side_by_side,
    addresses,
    late_names,
    processes,
    cgroups,
    paths
  };
  const Flood flood =
      GENERATE(builds, programs, side_by_side, addresses, late_names, processes, cgroups, paths);
  CAPTURE(flood);
  SharedStore store;
  store.add({});
  std::vector<Function> unnamed;
  for (int window = 0; window < 30; ++window) {
    std::vector<Samples> all(flood == addresses ? 600 : 40);
    for (int index = 0; Samples & samples : all) {
      const std::string name = long_name(window, index, flood == addresses ? 1 : 1500);
      if (flood <= late_names) samples.function = (flood == late_names ? "?" : "") + name;
      if (flood == builds) samples.build = std::to_string(window);
      if (flood == programs) samples.module = fmt::format("program{}_{}", window, index / 20);
      if (flood == side_by_side) samples.module = fmt::format("program{}", index % 20);
      if (flood == processes) samples.process = name;
      if (flood == cgroups) samples.container = name;
      if (flood == paths) samples.module = name;
      ++index;
    }
    store.add(all, [&](Window& made) {
      if (flood != late_names) return;
      made.late_names = std::exchange(unnamed, {made.functions.begin(), made.functions.begin() + 40});
      for (Function& function : made.functions) {
        if (!function.named) function.name = bare_offset(function.start, "app").name;
      }
    });
  }
  store.check_fair();
  CHECK(store.number("SELECT function_bytes FROM dictionary") <= static_cast<std::int64_t>(kSmallLimit / 4));
}

TEST_CASE("ever-changing stacks or threads lose their own detail, and keep their totals") {
  const bool stacks = GENERATE(true, false);
  Dice dice(5);
  SharedStore store;
  std::vector<Samples> all(stacks ? 1000 : 6000);
  for (Samples& samples : all) {
    for (int depth = stacks ? 50 : 0; depth > 0; --depth)
      samples.callers.push_back("g" + std::to_string(dice.below(200)));
  }
  all.push_back({.function = "steady", .count = 100, .callers = {"main"}});
  store.add(all, [&](Window& made) {
    for (std::size_t task = 0; !stacks && task + 2 < made.tasks.size(); ++task) {
      made.tasks[task].tid = static_cast<std::uint32_t>(dice.below(1U << 22U));
      made.tasks[task].thread = std::to_string(dice.below(1ULL << 48U));
    }
  });
  CHECK(store.number("SELECT max(length(detail)) FROM details") <=
        static_cast<std::int64_t>(kSmallLimit / 32));
  CHECK(store.by("function")["app main"] == (stacks ? 1000 : 6000));
  CHECK(stacks_of(store.dir.path())["main;steady"] == 100);
  CHECK(store.by("pid") == Sums{{"7", 5}, {"100", store.added}});
  store.check_fair();
}

TEST_CASE("a crowd of processes is merged when it is rolled up for space") {
  const TempDir dir;
  std::vector<Samples> all{bystander()};
  for (int index = 0; index < 2500; ++index) all.push_back({.process = std::to_string(index)});
  Window window = window_of(kMidnight, all);
  for (std::size_t index = 1; index < all.size(); ++index) window.counts[index].total += index * index % 997;
  std::vector<Window> windows;
  for (int index = 0; index < 2; ++index) {
    window.from = window.monotonic_from = kMidnight + index * kWindow;
    windows.push_back(window);
  }
  record(dir.path(), windows);
  const Sums totals = totals_of(profile_by(dir.path(), {"module"}));
  {
    const auto database = store::open_for_writing(dir.path());
    store::run_job(*database, {.max_size = kSmallLimit},
                   {.kind = store::MaintenanceJob::Kind::roll_up, .for_space = true, .window = 1});
  }
  Sums processes = samples_of(profile_by(dir.path(), {"process"}));
  CHECK(processes["server"] == 10);
  CHECK(processes["[other processes]"] > 2000);
  CHECK(totals_of(profile_by(dir.path(), {"module"})) == totals);
}

TEST_CASE("the counts of names return to nothing with the history, also in a store that had format 1") {
  const TempDir dir;
  os::replace_file(store::database_path(dir.path()),
                   os::read_file(TESTS_DIR "/fixtures/store-1/store.db").value_or(""));
  store::Writer writer(dir.path(), {.keep = kDay, .max_size = kSmallLimit}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Dice dice(6);
  for (int window = 0; window < 10; ++window) {
    std::vector<Samples> all = dice.samples(60, 1000, true);
    for (Samples& samples : all) {
      samples.function += std::string(1000, '_');
      samples.build = std::to_string(window);
    }
    REQUIRE(writer.append(window_of(kMidnight + window * kWindow, all)));
    maintain(writer, kMidnight + (window + 1) * kWindow);
  }
  REQUIRE(writer.take_prunings().at(0).action == store::Pruning::Action::deleted_functions);
  maintain(writer, kMidnight + 3 * kDay);
  const auto database = store::open_for_reading(dir.path());
  CHECK(database->number("SELECT count(*) FROM names") == 0);
  CHECK(database->number("SELECT function_bytes + other_bytes FROM dictionary") == 0);
}

TEST_CASE("a name that has changed on the disk reads as damaged") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{std::string(1000, 'f')}})});
  store::open_for_writing(dir.path())
      ->run_script("UPDATE names SET name = 'g'; UPDATE owners SET process = 'h'");
  CHECK(samples_of(profile_by(dir.path(), {"process", "function"})).begin()->first ==
        "[damaged] [damaged] [damaged]");
}

TEST_CASE("in memory too, a program with endless names pays for them itself") {
  store::MemoryScan memory(INT64_MAX, kSmallLimit);
  for (int window = 0; window < 10; ++window) {
    std::vector<Samples> all;
    for (int index = 0; index < 200; ++index) all.push_back({long_name(window, index, 1000)});
    all.push_back(bystander("serve" + std::to_string(window)));
    memory.add(run_at(kMidnight), window_of(kMidnight + window * kWindow, all));
  }
  std::map<std::string, std::size_t> bytes;
  for (const WindowSpan& window : memory.hours()) {
    for (const store::Group& group : memory.detail(window.id, store::Depth::groups).groups) {
      const Function function = memory.function(group.key.code).function;
      if (function.named) bytes[memory.module(function.module).name] += function.name.size();
    }
  }
  CHECK(bytes["server"] == 10 * std::string("serve0").size());
  CHECK((bytes["app"] > 0 && bytes["app"] <= kSmallLimit / 8));
}

}  // namespace made_up
