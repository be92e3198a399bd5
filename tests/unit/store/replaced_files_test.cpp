// SPDX-License-Identifier: GPL-2.0-or-later
// A database whose files others delete, move, truncate or replace under its writer.
#include "store/local/local_scan.h"
#include "unit/catch.h"
#include "unit/store/own_windows.h"

namespace made_up {

TEST_CASE("the next window is stored, whatever is done to the database's files") {
  const std::string suffix = GENERATE("", "-wal", "-shm");
  const std::string deed = GENERATE("deleted", "moved", "truncated", "replaced");
  const bool read_meanwhile = GENERATE(false, true);
  // Emptying a log that holds the only copy of a window loses that window.
  if (read_meanwhile && deed == "truncated" && suffix == "-wal") return;
  CAPTURE(suffix, deed, read_meanwhile);
  const TempDir dir;
  const TempDir elsewhere;
  const std::string path = store::database_path(dir.path()) + suffix;
  store::Writer writer(dir.path(), kNoReserve, kMidnight);
  writer.begin_run(run_at(kMidnight));
  writer.append(own_window(0));
  // A reader keeps the next window in the log.
  std::optional<store::LocalScan> reader;
  if (read_meanwhile) reader.emplace(dir.path());
  writer.append(own_window(1));

  if (deed == "deleted") fs::remove(path);
  if (deed == "moved") fs::rename(path, store::database_path(elsewhere.path()) + suffix);
  if (deed == "truncated") fs::resize_file(path, 0);
  if (deed == "replaced") os::replace_file(path, std::string(5000, 'x'));
  REQUIRE(writer.append(own_window(2)));
  reader.reset();
  REQUIRE(writer.append(own_window(3)));

  CHECK(mentions(writer.take_repairs(), path + " was " + deed));
  CHECK(stored_in(dir.path()) == (suffix.empty() ? expected_of({2, 3}) : expected_of({0, 1, 2, 3})));
  if (suffix.empty() && deed == "moved") CHECK(stored_in(elsewhere.path()) == expected_of({0, 1}));
}

TEST_CASE("an index that is truncated before the writer can notice kills nobody") {
  const TempDir dir;
  const std::string index = store::database_path(dir.path()) + "-shm";
  bool truncating = false;
  // The writer calls this after it has looked at its files.
  store::Writer writer(dir.path(), kNoReserve, kMidnight, [&] {
    if (std::exchange(truncating, false)) fs::resize_file(index, 0);
  });
  writer.begin_run(run_at(kMidnight));
  writer.append(own_window(0));
  truncating = true;
  REQUIRE(writer.append(own_window(1)));
  fs::resize_file(index, 0);
  CHECK(stored_in(dir.path()) == expected_of({0, 1}));
}

TEST_CASE("another store that takes the database's place is written on") {
  const bool in_place = GENERATE(false, true);
  const TempDir dir;
  const TempDir other;
  record(other.path(), {own_window(0)});
  store::Writer writer(dir.path(), kNoReserve, kMidnight);
  writer.begin_run(run_at(kMidnight + kWindow));
  writer.append(own_window(1));
  const std::string path = store::database_path(dir.path());
  if (in_place) {
    fs::copy_file(store::database_path(other.path()), path, fs::copy_options::overwrite_existing);
    fs::last_write_time(path, fs::last_write_time(path) + std::chrono::seconds(1));
  } else {
    fs::rename(store::database_path(other.path()), path);
  }
  REQUIRE(writer.append(own_window(2)));
  CHECK(writer.run() == 2);
  CHECK(stored_in(dir.path()) == expected_of({0, 2}));
  CHECK(store::open_for_reading(dir.path())->number("SELECT count(*) FROM pragma_integrity_check") == 1);
}

TEST_CASE("a newer store or another program's database is left alone, even if it is damaged") {
  const auto [change, words] = GENERATE(
      table<std::string, std::string>({{"PRAGMA user_version = 99", "newer version"},
                                       {"DROP TABLE runs; PRAGMA application_id = 7", "another program's"}}));
  const bool cut = GENERATE(false, true);
  const TempDir dir;
  const TempDir other;
  const std::string path = store::database_path(dir.path());
  record(other.path(), {own_window(0)});
  store::Database(store::database_path(other.path()), "mode=rw").run_script(change);
  std::string foreign = bytes_of(store::database_path(other.path()));
  if (cut) foreign.resize(foreign.size() - store::kPageSize);

  store::Writer writer(dir.path(), kNoReserve, kMidnight);
  writer.begin_run(run_at(kMidnight));
  os::replace_file(path, foreign);
  CHECK_FALSE(writer.append(own_window(1)));
  CHECK(mentions({writer.health().problem}, words));
  CHECK(mentions({message_of<Error>([&] { store::Writer(dir.path(), {}); })}, words));
  CHECK(bytes_of(path) == foreign);
  fs::remove(path);
  REQUIRE(writer.append(own_window(2)));
  CHECK(profile_by(dir.path(), {"module"}).overview.events[0].all_lost() == 2 + 3 + 4);
}

}  // namespace made_up
