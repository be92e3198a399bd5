// SPDX-License-Identifier: GPL-2.0-or-later
// Kills, failing disks, damage, and stores that are not ours to change.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "base/os/fd.h"
#include "base/os/file.h"
#include "store/local/schema.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

constexpr std::uint64_t kSamplesPerWindow = 40;
constexpr uid_t kNobody = 65534;

Window numbered_window(std::int64_t number) {
  std::vector<Samples> all;
  for (std::uint64_t row = 0; row < kSamplesPerWindow; ++row) {
    all.push_back({.function = "f" + std::to_string((number + row * row) % 300)});
  }
  return window_of(kMidnight + number * kWindow, all);
}

/// Writes and rolls up until it is killed. `done` counts the windows that append() has confirmed.
[[noreturn]] void write_for_ever(const std::string& dir, std::atomic<std::int64_t>& done, int ready) {
  store::Writer writer(dir, {.keep_windows = kMinute, .keep_minutes = 10 * kMinute},
                       kMidnight + done * kWindow);
  writer.begin_run(run_at(kMidnight + done * kWindow));
  close(ready);
  while (writer.append(numbered_window(done))) maintain(writer, kMidnight + ++done * kWindow);
  _exit(1);
}

/// Returns the status of a child that runs `action`.
template <typename Action>
int in_child(const Action& action) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      _exit(action());
    } catch (const std::exception&) {
      _exit(EXIT_FAILURE);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void change_store(const std::string& dir, const std::string& sql) {
  store::Database(store::database_path(dir), "mode=rw").run_script(sql);
}

std::map<std::string, std::string> files_of_store(const std::string& dir) {
  std::map<std::string, std::string> files;
  for (const char* name : {"/store.db", "/store.db-wal", "/store.db-shm", "/reserve"}) {
    if (const auto bytes = os::read_file(dir + name)) files[name] = *bytes;
  }
  return files;
}

}  // namespace

TEST_CASE("100 kills at random moments each lose at most the window being written") {
  const TempDir dir;
  void* shared = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  auto& done = *new (shared) std::atomic<std::int64_t>(0);
  Dice dice(11);
  for (int kill_count = 0; kill_count < 100; ++kill_count) {
    std::array<int, 2> ready{};
    REQUIRE(pipe(ready.data()) == 0);
    const pid_t child = fork();
    if (child == 0) write_for_ever(dir.path(), done, ready[1]);
    close(ready[1]);
    // Most kills come while it writes, and the rest while it recovers from the last.
    if (kill_count % 5 != 4) REQUIRE(read(ready[0], &ready[1], 1) == 0);
    close(ready[0]);
    while (kill_count == 0 && done == 0) usleep(1000);  // A busy disk may take longer than any pause below.
    usleep(dice.below(12'000));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    REQUIRE(WIFSIGNALED(status));

    const query::Overview overview =
        profile_by(dir.path(), {kill_count % 10 == 9 ? "function" : "module"}).overview;
    const auto stored = static_cast<std::int64_t>(overview.windows);
    REQUIRE((stored == done || stored == done + 1));
    REQUIRE((stored == 0 || overview.events[0].amount.samples == overview.windows * kSamplesPerWindow));
    REQUIRE_FALSE(mentions(overview.warnings, "damaged"));
    done = stored;
  }
  CHECK(done > 0);
  munmap(shared, 4096);
  const auto database = store::open_for_reading(dir.path());
  store::Statement check = database->query("PRAGMA integrity_check");
  REQUIRE(check.step());
  CHECK(check.text(0) == "ok");
}

TEST_CASE("windows that cannot be written are counted, and writing resumes") {
  const TempDir dir;
  const int status = in_child([&] {
    store::Writer writer(dir.path(), {}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    Window first = numbered_window(0);
    first.functions[0].named = false;
    writer.append(first);
    rlimit limit{1, RLIM_INFINITY};
    if (signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) return 2;
    Window marked = numbered_window(1);
    marked.markers.push_back({.time = marked.from, .name = "kept"});
    marked.events[0].counters = {.throttled = 7, .lost = {3}, .late = 5};
    marked.late_names = {first.functions[0]};
    marked.late_names[0].name = "named_late";
    if (writer.append(marked) || writer.append(numbered_window(2)) || writer.health().problem.empty())
      return 3;
    limit.rlim_cur = RLIM_INFINITY;
    setrlimit(RLIMIT_FSIZE, &limit);
    return writer.append(numbered_window(3)) && writer.health().problem.empty() ? 0 : 4;
  });
  REQUIRE(status == 0);
  const query::Overview overview = profile_by(dir.path(), {"function"}).overview;
  CHECK(overview.events[0].amount.samples == 2 * kSamplesPerWindow);
  CHECK(overview.events[0].lost == Losses{3, 0, 0, 2 * kSamplesPerWindow});
  CHECK((overview.events[0].throttled == 7 && overview.events[0].late == 5));
  CHECK(samples_of(profile_by(dir.path(), {"function"})).contains("app named_late"));
  CHECK(overview.events[0].active_seconds == 20);
  REQUIRE(overview.gaps.size() == 1);
  CHECK(overview.gaps[0].gap == Gap{kMidnight + kWindow, 2 * kWindow, "the store failed"});
  CHECK(overview.markers.size() == 1);
}

TEST_CASE("a disk that others fill costs old history only if the store fills most of it, and then little") {
  constexpr std::uint64_t kDisk = 2U << 20U;
  constexpr int kNoMount = 77;
  const bool large = GENERATE(false, true);
  const TempDir dir;
  const int status = in_child([&] {
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("none", dir.path().c_str(), "tmpfs", 0, "size=2m") != 0) {
      return kNoMount;
    }
    store::Writer writer(dir.path(), {}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    std::int64_t written = 0;
    const auto append = [&] {
      const bool stored =
          writer.append(with_ballast(window_of(kMidnight + written++ * kWindow, {{}}), 15'000));
      maintain(writer, kMidnight + written * kWindow);
      return stored;
    };
    const auto deleted = [&] {
      return (store::LocalScan(dir.path()).hours().at(0).from - kMidnight) / kWindow;
    };
    while (writer.health().bytes < kDisk / 10 * (large ? 8 : 4)) append();
    // This small write leaves the log too short to take a window.
    writer.append_markers({{.time = kMidnight + written * kWindow, .name = "small"}}, kMidnight);
    const std::string filler = dir.path() + "/filler";
    os::write_all(os::Fd(creat(filler.c_str(), 0600)).get(), std::string(kDisk, 'x'));
    if (append()) return 2;
    const std::int64_t cost = deleted();
    if (large ? cost == 0 || cost > written / 4 : cost != 0) return 3;
    if (append() != large) return 4;
    unlink(filler.c_str());
    const std::int64_t before = deleted();
    for (int more = 0; more < 10; ++more) append();
    return deleted() == before ? 0 : 5;
  });
  if (status == kNoMount) {
    WARN("skipped: it needs the right to mount");
    return;
  }
  CHECK(status == 0);
}

TEST_CASE("what a full disk costs is told once after a kill, wherever that comes") {
  constexpr int kNoMount = 77;
  const std::string moment = GENERATE("while full", "and full at the restart", "once stored");
  CAPTURE(moment);
  const TempDir dir;
  const TempDir copy;
  const std::string filler = dir.path() + "/filler";
  const std::string losses = dir.path() + "/pmcd.losses";
  const auto killed_writer = [&] {
    // A store this small keeps no spare room in its log.
    store::Writer writer(dir.path(), {.max_size = store::kSmallestStore}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    writer.append(numbered_window(0));
    maintain(writer, kMidnight + kWindow);
    os::write_all(os::Fd(creat(filler.c_str(), 0600)).get(), std::string(2U << 20U, 'x'));
    Window marked = numbered_window(1);
    marked.markers.push_back({.time = marked.from, .name = "kept"});
    if (writer.append(marked) || writer.append(numbered_window(2))) return 2;
    if (moment != "and full at the restart") unlink(filler.c_str());
    if (moment == "once stored") {
      const std::string uncleared = os::read_file(losses).value_or("");
      writer.end_run();
      os::replace_file(losses, uncleared);
    }
    _exit(0);
  };
  const int status = in_child([&] {
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("none", dir.path().c_str(), "tmpfs", 0, "size=2m") != 0) {
      return kNoMount;
    }
    if (in_child(killed_writer) != 0) return 2;
    { const store::Writer idle(dir.path(), {}, kMidnight); }
    unlink(filler.c_str());
    store::Writer writer(dir.path(), {}, kMidnight);
    writer.begin_run(run_at(kMidnight + 5 * kWindow));
    if (!writer.append(numbered_window(5))) return 3;
    writer.end_run();
    os::replace_file(store::database_path(copy.path()), *os::read_file(store::database_path(dir.path())));
    return 0;
  });
  if (status == kNoMount) {
    WARN("skipped: it needs the right to mount");
    return;
  }
  REQUIRE(status == 0);
  const query::Overview overview = profile_by(copy.path(), {"module"}).overview;
  CHECK(overview.events[0].lost == Losses{0, 0, 0, 2 * kSamplesPerWindow});
  REQUIRE(overview.gaps.size() == 2);
  CHECK(overview.gaps[0].gap == Gap{kMidnight + kWindow, 2 * kWindow, "the disk was full"});
  CHECK(overview.markers.size() == 1);
  CHECK(profile_of({.dirs = {copy.path()}, .run = "2"}).overview.events[0].all_lost() == 0);
}

TEST_CASE("a damaged window costs that window, in queries and in roll-ups") {
  const TempDir dir;
  record(dir.path(), {numbered_window(0), numbered_window(1), numbered_window(2)});
  const std::string damage = GENERATE("detail = substr(detail, 1, 30) || x'a5a5' || substr(detail, 33)",
                                      "detail = substr(detail, 1, 20)", "detail = x''");
  change_store(dir.path(), "UPDATE details SET " + damage + " WHERE id = 2");

  const query::Overview overview = profile_by(dir.path(), {"function"}).overview;
  CHECK(overview.events[0].amount.samples == 2 * kSamplesPerWindow);
  CHECK(overview.events[0].active_seconds == 20);
  CHECK(mentions(overview.warnings, "1 damaged window"));

  store::Writer writer(dir.path(), {}, kMidnight);
  maintain(writer, kMidnight + 8 * kDay);
  const query::Overview rolled = profile_by(dir.path(), {"module"}).overview;
  CHECK(rolled.events[0].amount.samples == 2 * kSamplesPerWindow);
  REQUIRE(rolled.gaps.size() == 1);
  CHECK(rolled.gaps[0].gap.from == kMidnight + kWindow);
}

TEST_CASE("a page of zeros in a window stops neither queries nor maintenance") {
  const TempDir dir;
  Window large = window_of(kMidnight + kWindow, Dice(5).samples(4000, 300, true));
  record(dir.path(), {numbered_window(0), large, numbered_window(2)});
  std::string file = os::read_file(store::database_path(dir.path())).value_or("");
  {
    const auto database = store::open_for_reading(dir.path());
    store::Statement row = database->query("SELECT detail FROM details WHERE id = 2");
    REQUIRE(row.step());
    const std::size_t place = file.find(row.bytes(0).substr(row.bytes(0).size() / 2, 32));
    REQUIRE(place != std::string::npos);
    file.replace(place / 4096 * 4096, 4096, 4096, '\0');
  }
  os::replace_file(store::database_path(dir.path()), file);
  CHECK(mentions(profile_by(dir.path(), {"function"}).overview.warnings, "1 damaged window"));

  store::Writer writer(dir.path(), {}, kMidnight);
  maintain(writer, kMidnight + 8 * kDay);
  const query::Overview rolled = profile_by(dir.path(), {"function"}).overview;
  CHECK(rolled.coarsest == RollupLevel::hour);
  CHECK(rolled.events[0].amount.samples == 2 * kSamplesPerWindow);
  REQUIRE(rolled.gaps.size() == 1);
  CHECK(rolled.gaps[0].gap == Gap{kMidnight + kWindow, kWindow, store::kDamagedReason});
  maintain(writer, kMidnight + 31 * kDay);
  CHECK(writer.health().problem.empty());
  CHECK(store::LocalScan(dir.path()).hours().empty());
}

TEST_CASE("a damaged summary of an hour costs nothing") {
  const TempDir dir;
  record(dir.path(), {numbered_window(0), numbered_window(1)});
  change_store(dir.path(), "UPDATE hours SET summary = x'0203040506'");
  CHECK(samples_of(profile_by(dir.path(), {"module"})) == Sums{{"app", 2 * kSamplesPerWindow}});
}

TEST_CASE("a store of a newer version, or a file that is none, is refused untouched") {
  const TempDir dir;
  record(dir.path(), {numbered_window(0)});
  std::string words = "newer version";
  SECTION("newer") {
    change_store(dir.path(), "PRAGMA user_version = 99");
  }
  SECTION("another program's") {
    change_store(dir.path(), "PRAGMA application_id = 7");
    words = "another program's";
  }
  SECTION("no database") {
    change_store(dir.path(), "PRAGMA user_version = 1");
    os::replace_file(store::database_path(dir.path()), std::string(5000, 'x'));
    words = "damaged, or is no store";
  }
  SECTION("one byte") {
    os::replace_file(store::database_path(dir.path()), "x");
    words = "damaged, or is no store";
  }
  const auto before = files_of_store(dir.path());
  CHECK(mentions({message_of<Error>([&] { store::Writer(dir.path(), {}); })}, words));
  CHECK(mentions({message_of<Error>([&] { profile_by(dir.path(), {"module"}); })}, words));
  CHECK(files_of_store(dir.path()) == before);
}

TEST_CASE("a query sees one moment, while the writer goes on") {
  const TempDir dir;
  store::Writer writer(dir.path(), {}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  for (const int number : {0, 1}) writer.append(numbered_window(number));
  query::History history({.dirs = {dir.path()}}, kMidnight);
  REQUIRE(writer.append(numbered_window(2)));
  maintain(writer, kMidnight + 40 * kDay);
  CHECK(writer.health().problem.empty());
  CHECK(query::make_profile(history, {.by = {"function"}}).overview.events[0].amount.samples ==
        2 * kSamplesPerWindow);
  CHECK(profile_by(dir.path(), {"module"}).overview.windows == 0);
}

TEST_CASE("a read-only copy can be read, whichever of the log's files came along") {
  const TempDir dir;
  // The reader keeps the last window in the log.
  store::Writer writer(dir.path(), store::Limits::none());
  writer.begin_run(run_at(kMidnight));
  writer.append(numbered_window(0));
  const store::LocalScan reader(dir.path());
  writer.append(numbered_window(1));

  const auto [names, windows] =
      GENERATE(table<std::vector<std::string>, int>({{{"/store.db"}, 1},
                                                     {{"/store.db", "/store.db-wal"}, 2},
                                                     {{"/store.db", "/store.db-wal", "/store.db-shm"}, 2}}));
  const TempDir copy;
  for (const std::string& name : names) {
    os::replace_file(copy.path() + name, os::read_file(dir.path() + name).value_or(""));
    chmod((copy.path() + name).c_str(), 0444);
  }
  chmod(copy.path().c_str(), 0555);
  const auto before = files_of_store(copy.path());
  CHECK(in_child([&] {
          if (geteuid() == 0 && setuid(kNobody) != 0) return 99;
          return 10 + static_cast<int>(profile_by(copy.path(), {"function"}).overview.windows);
        }) == 10 + windows);
  CHECK(files_of_store(copy.path()) == before);
  chmod(copy.path().c_str(), 0700);
}

}  // namespace made_up
