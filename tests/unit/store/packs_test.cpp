// SPDX-License-Identifier: GPL-2.0-or-later
// Functions that share a row, and columns that have a layout, come back as they were.
#include <set>

#include "store/codec/column_layout.h"
#include "store/local/schema.h"
#include "store/scan.h"
#include "unit/catch.h"
#include "unit/store/own_windows.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

std::int64_t stored_number(const std::string& dir, const char* sql) {
  return store::open_for_reading(dir)->number(sql).value_or(0);
}

/// Names that do not pack well.
std::vector<Samples> noisy_names(Dice& dice, int count, const std::string& module) {
  std::vector<Samples> all(count, {.module = module});
  for (Samples& samples : all) {
    for (int letter = 0; letter < 200; ++letter) samples.function += static_cast<char>('a' + dice.below(26));
  }
  return all;
}

}  // namespace

TEST_CASE("a column comes back from each layout") {
  Dice dice(1);
  for (int round = 0; round < 300; ++round) {
    std::string column(dice.below(40), '\0');
    for (char& byte : column) byte = static_cast<char>(dice.below(round % 2 == 0 ? 17 : 256));
    for (const auto layout : {store::ColumnLayout::split, store::ColumnLayout::paired}) {
      const store::ColumnParts parts = store::lay_out(column, layout);
      REQUIRE(store::restore_column(layout, parts.first, parts.second) == column);
    }
  }
}

TEST_CASE("functions that arrive over many windows and runs are stored once, under their own names") {
  Dice dice(2);
  const TempDir dir;
  Sums expected;
  for (int run = 0; run < 3; ++run) {
    std::vector<Window> windows;
    for (int index = 0; index < 4; ++index) {
      std::vector<Samples> all = dice.samples(index == 0 ? 600 : 30, 400, false);
      for (const char* name :
           {"?lib+0x1f", "?lib+0x01f", "?lib+0x1F", "?lib+0x0", "?lib+0x", "?+0x10000000000000000", "f+0x1f"})
        all.push_back({name});
      for (const Samples& samples : all) expected[samples.module + " " + samples.function] += samples.count;
      windows.push_back(window_of(kMidnight + (4 * run + index) * kWindow, all));
    }
    record(dir.path(), windows);
  }
  CHECK(stored_in(dir.path()) == expected);
  std::set<store::Id> ids;
  const auto scan = store::open_scan(dir.path());
  for (const WindowSpan& hour : scan->hours()) {
    for (const WindowSpan& window : scan->windows(hour)) {
      for (const store::Group& group : scan->detail(window.id, store::Depth::groups).groups)
        ids.insert(group.key.code);
    }
  }
  CHECK(ids.size() == expected.size());
  CHECK(stored_number(dir.path(), "SELECT count(*) FROM names") == 0);
}

TEST_CASE("a damaged pack costs only its own names, and later windows store those again") {
  const TempDir dir;
  const std::vector<Samples> all{{"f"}, {.function = "g", .module = "lib"}};
  record(dir.path(), {window_of(kMidnight, all)});
  store::open_for_writing(dir.path())
      ->run_script(
          GENERATE("UPDATE functions SET name = CAST(replace(name, 'f', 'x') AS BLOB) WHERE module = 1",
                   "UPDATE functions SET name = (SELECT name FROM functions WHERE module = 2)"));
  record(dir.path(), {window_of(kMidnight + kWindow, all)});
  CHECK(stored_in(dir.path()) == Sums{{"[damaged] [damaged]", 1}, {"app f", 1}, {"lib g", 2}});
}

TEST_CASE("a pack stays while any of its functions is used, and its bytes go with it") {
  const TempDir dir;
  store::Writer writer(dir.path(), {.keep = kHour}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  REQUIRE(writer.append(window_of(kMidnight, own_samples(0, 600))));
  REQUIRE(writer.append(window_of(kMidnight + 2 * kHour, {{"w0_300"}})));
  maintain(writer, kMidnight + 2 * kHour + kMinute);
  CHECK(stored_in(dir.path()) == Sums{{"app w0_300", 1}});
  CHECK(stored_number(dir.path(), "SELECT count(*) FROM functions") == 1);
  maintain(writer, kMidnight + kDay);
  CHECK(stored_number(dir.path(), "SELECT function_bytes + other_bytes FROM dictionary") == 0);
}

TEST_CASE("packs are cut back to the share of names, and lose no sample") {
  constexpr std::uint64_t kLimit = 1U << 20U;
  Dice dice(3);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = kLimit}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Sums by_module;
  for (int index = 0; index < 30; ++index) {
    const std::string module = "program" + std::to_string(index);
    by_module[module] = 100;
    REQUIRE(writer.append(window_of(kMidnight + index * kWindow, noisy_names(dice, 100, module))));
    maintain(writer, kMidnight + (index + 1) * kWindow);
  }
  CHECK(stored_number(dir.path(), "SELECT sum(length(CAST(name AS BLOB))) FROM functions") <=
        static_cast<std::int64_t>(kLimit / 4));
  Sums found;
  std::uint64_t lost = 0;
  for (const auto& [name, samples] : stored_in(dir.path())) {
    found[name.substr(0, name.find(' '))] += samples;
    if (name.ends_with("[functions not kept]")) lost += samples;
  }
  CHECK(found == by_module);
  CHECK(lost > 0);
  CHECK(writer.take_prunings().at(0).count == lost);
}

}  // namespace made_up
