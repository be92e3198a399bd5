// SPDX-License-Identifier: GPL-2.0-or-later
// A store whose database is damaged.
#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "store/local/local_scan.h"
#include "unit/catch.h"
#include "unit/store/own_windows.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

using store::kPageSize;

void overwrite(const std::string& path, std::size_t offset, const std::string& bytes) {
  const os::Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  REQUIRE(pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
          static_cast<ssize_t>(bytes.size()));
}

void zero_page(const std::string& dir, std::size_t page) {
  overwrite(store::database_path(dir), (page - 1) * kPageSize, std::string(kPageSize, '\0'));
}

std::size_t root_page(const std::string& dir, const std::string& table) {
  return store::open_for_reading(dir)
      ->number("SELECT rootpage FROM sqlite_master WHERE name = ?", table)
      .value();
}

/// SQLite's own account of what a page holds.
std::string kind_of_page(const std::string& dir, std::size_t page) {
  const auto database = store::open_for_reading(dir);
  store::Statement row = database->query("SELECT name || ' ' || pagetype FROM dbstat WHERE pageno = ?", page);
  return row.step() ? row.text(0) : "unused";
}

/// A store with every kind of page, and what it holds by construction.
struct Specimen {
  static constexpr int kWindows = 12;
  static constexpr int kLarge = 5;

  Specimen() {
    for (int run = 0; run < 2; ++run) {
      std::vector<Window> windows;
      for (int number = run * kWindows / 2; number < (run + 1) * kWindows / 2; ++number) {
        std::vector<Samples> all = own_samples(number, 45);
        // Names that pack badly fill several pages.
        for (Dice dice(number); Samples & samples : all) {
          for (int letter = 0; letter < 100; ++letter)
            samples.function += static_cast<char>('a' + dice.below(26));
          samples.build = std::to_string(number);
        }
        // This name overflows its page, and so does the detail of the window with many rows.
        if (number == 3) all.push_back({.function = "w3_" + std::string(4090, 'L')});
        for (Dice dice(1); number == kLarge && all.size() < 1500;) {
          all.push_back({.function = all[dice.below(8)].function,
                         .count = 1 + dice.below(200),
                         .weight = 1 + dice.below(100'000),
                         .build = std::to_string(number),
                         .offset = dice.below(4096)});
        }
        for (const Samples& samples : all) sums["app " + samples.function] += samples.count;
        Window& window = windows.emplace_back(window_of(kMidnight + number * kWindow, all));
        window.markers = {
            {.time = window.from + 1, .name = "m" + std::to_string(number), .trusted = number == 2}};
      }
      record(dir.path(), windows);
    }
    store::Database database(store::database_path(dir.path()), "mode=rw");
    database.run_script(
        "INSERT INTO details VALUES (999, zeroblob(9000)); DELETE FROM details WHERE id = 999");
    REQUIRE(database.number("PRAGMA freelist_count") >= 2);
    database.truncate_log();
    file = bytes_of(store::database_path(dir.path()));
  }

  /// Checks that the report has nothing wrong and misses nothing in silence, and returns how many of our
  /// functions it has.
  [[nodiscard]] std::size_t check_report(const std::string& folder, const Sums& newer) const {
    const query::Profile profile = profile_by(folder, {"function"});
    std::size_t found = 0;
    std::size_t found_newer = 0;
    bool any_damaged_name = false;
    for (std::size_t event = 0; event < profile.rankings.size(); ++event) {
      for (const auto& [row, samples] : samples_of(profile, event)) {
        INFO(row.substr(0, 80));
        const std::string name = "app " + row.substr(row.rfind(' ') + 1);
        any_damaged_name = any_damaged_name || row.find("[damaged]") != std::string::npos;
        if (row.ends_with("[damaged]")) continue;
        REQUIRE((row == name || row.starts_with("[damaged] ")));
        REQUIRE((sums.contains(name) || newer.contains(name)));
        REQUIRE(samples == (sums.contains(name) ? sums : newer).at(name));
        ++(sums.contains(name) ? found : found_newer);
        if (newer.contains(name)) REQUIRE((row == name && profile.overview.events[event].name == "cycles"));
      }
    }
    REQUIRE(found_newer == newer.size());
    if (found < sums.size() || any_damaged_name) REQUIRE(mentions(profile.overview.warnings, "damaged"));
    for (const Marker& marker : profile.overview.markers) {
      REQUIRE(marker.name == "m" + std::to_string((marker.time - kMidnight) / kWindow));
    }
    return found;
  }

  TempDir dir;
  Sums sums;
  std::string file;
};

}  // namespace

TEST_CASE("whichever page is damaged, every window is stored, and the rest reads right") {
  static const Specimen kSpecimen;
  const bool running = GENERATE(false, true);
  const bool garbage = GENERATE(false, true);
  constexpr int kNext = Specimen::kWindows;
  std::set<std::string> kinds;
  int set_aside = 0;
  for (std::size_t page = 1; page <= kSpecimen.file.size() / kPageSize; ++page) {
    const TempDir dir;
    const std::string path = store::database_path(dir.path());
    os::replace_file(path, kSpecimen.file);
    std::string damage(kPageSize, '\0');
    for (Dice dice(page); char& byte : damage) byte = static_cast<char>(garbage ? dice.below(256) : 0);

    std::optional<store::Writer> writer;
    const auto start = [&] {
      writer.emplace(dir.path(), kNoReserve, kMidnight + kNext * kWindow);
      writer->begin_run(run_at(kMidnight + kNext * kWindow));
    };
    if (running) start();
    const std::string kind = *kinds.insert(kind_of_page(dir.path(), page)).first;
    CAPTURE(running, garbage, page, kind);
    // A disk that goes bad does not change the file's time.
    const auto written = fs::last_write_time(path);
    overwrite(path, (page - 1) * kPageSize, damage);
    fs::last_write_time(path, written);
    const std::size_t readable = running ? 0 : kSpecimen.check_report(dir.path(), {});
    if (!running) start();
    for (const int number : {kNext, kNext + 1}) {
      writer->append(own_window(number));
      maintain(*writer, kMidnight + (number + 1) * kWindow);
      INFO(writer->health().problem);
      REQUIRE(writer->health().problem.empty());
      REQUIRE(writer->health().bytes < 4 * kSpecimen.file.size());
    }
    set_aside += static_cast<int>(writer->health().damaged_files.size());

    const std::size_t found = kSpecimen.check_report(dir.path(), expected_of({kNext, kNext + 1}));
    CHECK(found >= readable);
    // Only the rows of these tables hold what a report by function needs.
    const auto is_of = [&](const char* table) { return kind.starts_with(table + std::string(" ")); };
    if (!is_of("windows") && !is_of("details") && !is_of("functions") && !is_of("names")) {
      CHECK(found == kSpecimen.sums.size());
    } else if (kind.ends_with("overflow") || kind == "functions leaf" || kind == "names leaf") {
      CHECK(found > kSpecimen.sums.size() / 3);
    }
  }
  CHECK(set_aside > 0);
  for (const char* kind : {"unused", "details overflow", "functions internal", "windows_by_age leaf"})
    CHECK(kinds.contains(kind));
}

TEST_CASE("a store that is cut short keeps what lies before the cut") {
  static const Specimen kSpecimen;
  const std::size_t size = kSpecimen.file.size();
  const std::size_t left = GENERATE_COPY(size - 1, size - 700, size - kPageSize, size - 5 * kPageSize,
                                         size / 2, kPageSize, std::size_t{100}, std::size_t{20});
  const bool running = GENERATE(false, true);
  CAPTURE(left, running);
  const TempDir dir;
  const std::string path = store::database_path(dir.path());
  os::replace_file(path, kSpecimen.file);
  std::optional<store::Writer> writer;
  if (running) writer.emplace(dir.path(), kNoReserve, kMidnight);
  fs::resize_file(path, left);
  if (!running) writer.emplace(dir.path(), kNoReserve, kMidnight);
  writer->begin_run(run_at(kMidnight + 20 * kWindow));
  REQUIRE(writer->append(own_window(20)));
  const std::size_t found = kSpecimen.check_report(dir.path(), expected_of({20}));
  if (left >= size - kPageSize) CHECK(found > kSpecimen.sums.size() / 3);
  CHECK(bytes_of(path + ".damaged-1") == kSpecimen.file.substr(0, left));
}

TEST_CASE("names stay right when a store has given out nearly all its IDs") {
  const auto [table, ids] = GENERATE(std::pair{"functions", 1LL << 32}, std::pair{"owners", 1LL << 32},
                                     std::pair{"modules", 1LL << 31});
  const std::int64_t left = GENERATE(2, 1 << 27);
  CAPTURE(table, left);
  const TempDir dir;
  record(dir.path(), {own_window(0)});
  store::Database(store::database_path(dir.path()), "mode=rw")
      .run_script(fmt::format("CREATE TEMP TABLE last AS SELECT * FROM {0} LIMIT 1;"
                              "UPDATE last SET id = {1}, {2} = 99; INSERT INTO {0} SELECT * FROM last",
                              table, ids - left, table == std::string("functions") ? "module" : "hash"));
  store::Writer writer(dir.path(), kNoReserve, kMidnight);
  writer.begin_run(run_at(kMidnight + kWindow));
  Sums expected = {};
  for (const std::string name : {"one", "two", "three"}) {
    const auto number = static_cast<int>(expected.size()) + 1;
    REQUIRE(writer.append(window_of(kMidnight + number * kWindow,
                                    {{.function = "f", .count = 7, .module = name, .process = name}})));
    expected[fmt::format("{0} {0} f", name)] = 7;
  }
  writer.end_run();
  CHECK(mentions(writer.take_repairs(), "has used up its IDs") == (left == 2));
  CHECK(samples_of(profile_of({.dirs = {dir.path()}, .run = "2"}, {.by = {"process", "function"}})) ==
        expected);
  CHECK(samples_of(profile_of({.dirs = {dir.path()}, .run = "1"}, {.by = {"function"}})) == expected_of({0}));
}

TEST_CASE("a run goes on through damaged files as one run, and none of them is overwritten") {
  const TempDir dir;
  record(dir.path(), {own_window(0)});
  os::replace_file(dir.path() + "/store.db.damaged-2-wal", "mine");
  store::Writer writer(dir.path(), kNoReserve, kMidnight);
  writer.begin_run(run_at(kMidnight + kWindow));
  for (const int number : {1, 2, 3}) {
    if (number > 1) zero_page(dir.path(), number == 2 ? 1 : root_page(dir.path(), "runs"));
    Window window = own_window(number);
    window.markers = {{.time = window.from + 1, .name = "mark" + std::to_string(number), .trusted = true}};
    REQUIRE(writer.append(window));
  }
  writer.end_run();
  CHECK(writer.health().damaged_files ==
        std::vector{dir.path() + "/store.db.damaged-1", dir.path() + "/store.db.damaged-3"});
  CHECK(mentions(writer.take_repairs(), "kept as " + dir.path() + "/store.db.damaged-3"));
  CHECK(bytes_of(dir.path() + "/store.db.damaged-2-wal") == "mine");

  const query::Profile all = profile_by(dir.path(), {"function"});
  CHECK(samples_of(all) == expected_of({0, 1, 2, 3}));
  CHECK((all.overview.runs.size() == 2 && all.overview.gaps.empty() && all.overview.markers.size() == 3));
  CHECK(all.overview.events[0].active_seconds == 40);
  CHECK(samples_of(profile_of({.dirs = {dir.path()}, .run = "2"}, {.by = {"function"}})) ==
        expected_of({1, 2, 3}));
  CHECK(samples_of(profile_of({.dirs = {dir.path()}, .since = "mark:mark2"}, {.by = {"function"}})) ==
        expected_of({2, 3}));
  CHECK(writer.begin_run(run_at(kMidnight + kHour)) == 3);
}

TEST_CASE("windows whose hours are lost are still of their runs") {
  const TempDir dir;
  record(dir.path(), {own_window(0), own_window(1)});
  record(dir.path(), {own_window(4)});
  zero_page(dir.path(), root_page(dir.path(), "hours"));
  CHECK(samples_of(profile_of({.dirs = {dir.path()}, .run = "1"}, {.by = {"function"}})) ==
        expected_of({0, 1}));
  const query::Overview overview = profile_by(dir.path(), {"module"}).overview;
  REQUIRE(overview.gaps.size() == 1);
  CHECK(overview.gaps[0].gap == Gap{kMidnight + 2 * kWindow, 2 * kWindow, "sampling was stopped"});
}

TEST_CASE("damaged pages in the middle of a table hide only their own rows") {
  const TempDir dir;
  std::vector<Window> windows;
  windows.reserve(200);
  for (int number = 0; number < 200; ++number) windows.push_back(own_window(number));
  record(dir.path(), windows);
  std::vector<std::pair<std::size_t, std::size_t>> leaves;
  {
    const auto database = store::open_for_reading(dir.path());
    for (store::Statement rows = database->query(
             "SELECT pageno, ncell FROM dbstat WHERE name = 'windows' AND pagetype = 'leaf' ORDER BY path");
         rows.step();) {
      leaves.emplace_back(rows.number(0), rows.number(1));
    }
  }
  REQUIRE(leaves.size() >= 5);
  for (const int leaf : {1, 3}) zero_page(dir.path(), leaves[leaf].first);
  const query::Overview overview = profile_by(dir.path(), {"function"}).overview;
  CHECK(overview.windows == 200 - leaves[1].second - leaves[3].second);
  REQUIRE(overview.gaps.size() == 2);
  CHECK(overview.gaps[0].gap == Gap{kMidnight + static_cast<Nanos>(leaves[0].second) * kWindow,
                                    static_cast<Nanos>(leaves[1].second) * kWindow, store::kDamagedReason});
}

TEST_CASE("a store of an earlier format loses nothing with its first page") {
  const TempDir dir;
  const std::string fixture = TESTS_DIR "/fixtures/store-1";
  os::replace_file(store::database_path(dir.path()), bytes_of(store::database_path(fixture)));
  zero_page(dir.path(), 1);
  const Sums intact = stored_in(fixture);
  REQUIRE(intact.size() > 1);
  CHECK(stored_in(dir.path()) == intact);
}

TEST_CASE("a vacuumed store without its first page gives no wrong names") {
  const TempDir dir;
  record(dir.path(), {own_window(0)});
  store::Database(store::database_path(dir.path()), "mode=rw").run_script("VACUUM");
  zero_page(dir.path(), 1);
  record(dir.path(), {own_window(1)});
  CHECK(stored_in(dir.path()) == expected_of({1}));
  CHECK(mentions(profile_by(dir.path(), {"module"}).overview.warnings, "none of its history can be read"));
}

TEST_CASE("a copy that is restored beside the damaged file counts once") {
  const TempDir dir;
  const std::string path = store::database_path(dir.path());
  std::string copy;
  {
    store::Writer writer(dir.path(), store::Limits::none());
    writer.begin_run(run_at(kMidnight));
    writer.append(own_window(0));
    copy = bytes_of(path);
    writer.append(own_window(1));
    writer.end_run();
  }
  zero_page(dir.path(), 1);
  record(dir.path(), {own_window(2)});
  os::replace_file(path, copy);
  CHECK(stored_in(dir.path()) == expected_of({0, 1}));
}

TEST_CASE("a kill at any step of setting a database aside loses nothing") {
  const int steps = GENERATE(0, 1, 2, 3);
  const TempDir live;
  const TempDir dir;
  const std::string path = store::database_path(dir.path());
  {
    store::Writer writer(live.path(), store::Limits::none());
    writer.begin_run(run_at(kMidnight));
    writer.append(own_window(0));
    const store::LocalScan reader(live.path());  // It keeps the next window in the log.
    writer.append(own_window(1));
    for (const char* suffix : {"", "-wal"})
      os::replace_file(path + suffix, bytes_of(store::database_path(live.path()) + suffix));
  }
  zero_page(dir.path(), root_page(live.path(), "markers_by_name"));
  if (steps >= 1) fs::create_hard_link(path + "-wal", path + ".damaged-1-wal");
  if (steps >= 2) fs::rename(path, path + ".damaged-1");
  if (steps >= 3) fs::remove(path + "-wal");
  CHECK(stored_in(dir.path()) == expected_of({0, 1}));
  Window marked = own_window(2);
  marked.markers = {{.time = marked.from, .name = "meets the damage", .trusted = true}};
  record(dir.path(), {marked});
  CHECK(stored_in(dir.path()) == expected_of({0, 1, 2}));
  CHECK(store::list_damaged_files(dir.path()).size() == 1);
}

TEST_CASE("kills at random moments of a writer that keeps meeting damage lose no stored window") {
  Dice dice(7);
  for (int round = 0; round < 20; ++round) {
    const TempDir dir;
    std::array<int, 2> confirmed{};
    REQUIRE(pipe(confirmed.data()) == 0);
    const pid_t child = fork();
    if (child == 0) {
      store::Writer writer(dir.path(), store::Limits::none());
      writer.begin_run(run_at(kMidnight));
      for (int number = 0; number < 50 && writer.append(own_window(number)); ++number) {
        os::write_all(confirmed[1], "w");
        os::write_all(os::Fd(open(store::database_path(dir.path()).c_str(), O_WRONLY)).get(),
                      std::string(kPageSize, '\0'));
      }
      _exit(0);
    }
    close(confirmed[1]);
    const os::Fd confirmations(confirmed[0]);
    char byte = 0;
    std::vector<int> stored;
    const auto confirm = [&] { return read(confirmations.get(), &byte, 1) == 1; };
    REQUIRE(confirm());
    usleep(dice.below(20'000));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    do {
      stored.push_back(static_cast<int>(stored.size()));
    } while (confirm());

    record(dir.path(), {own_window(99)});
    const int unconfirmed = static_cast<int>(stored.size());
    stored.push_back(99);
    const Sums without = expected_of(stored);
    stored.push_back(unconfirmed);
    const Sums found = stored_in(dir.path());
    REQUIRE((found == without || found == expected_of(stored)));
  }
}

TEST_CASE("damaged files are bounded in number, age and size") {
  const TempDir dir;
  const std::string first = store::database_path(dir.path()) + ".damaged-1";
  store::Limits limits = kNoReserve;
  store::Writer writer(dir.path(), limits, kMidnight);
  writer.begin_run(run_at(kMidnight));
  int number = 0;
  const auto append = [&](std::size_t kilobytes) {
    REQUIRE(writer.append(with_ballast(own_window(number), kilobytes * 1000)));
    maintain(writer, kMidnight + ++number * kWindow);
  };
  append(300);
  zero_page(dir.path(), 1);
  append(1);
  store::Pruning::Limit cause{};
  SECTION("the smallest goes when there are too many") {
    for (std::size_t more = 0; more < store::kMostDamagedFiles; ++more) {
      zero_page(dir.path(), 1);
      append(1);
    }
    CHECK(writer.health().damaged_files.size() == store::kMostDamagedFiles);
    CHECK(fs::exists(first));
    cause = store::Pruning::Limit::damaged_files;
  }
  SECTION("one goes when the history after it expires") {
    maintain(writer, kMidnight + 29 * kDay);
    CHECK(fs::exists(first));
    maintain(writer, kMidnight + 31 * kDay);
    CHECK_FALSE(fs::exists(first));
    cause = store::Pruning::Limit::keep;
  }
  SECTION("one goes before any newer history does") {
    limits.max_size = 1U << 20U;
    writer.set_limits(limits);
    append(1);
    CHECK(writer.health().damaged_bytes == fs::file_size(first));
    while (fs::exists(first) && number < 200) {
      REQUIRE(writer.health().bytes <= limits.max_size);
      append(10);
    }
    CHECK(profile_by(dir.path(), {"module"}).overview.windows == static_cast<std::uint64_t>(number) - 1);
    cause = store::Pruning::Limit::max_size;
  }
  const std::vector<store::Pruning> prunings = writer.take_prunings();
  REQUIRE_FALSE(prunings.empty());
  CHECK((prunings[0].action == store::Pruning::Action::deleted_damaged_files && prunings[0].limit == cause));
}

}  // namespace made_up
