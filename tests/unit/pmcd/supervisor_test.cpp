// SPDX-License-Identifier: GPL-2.0-or-later
// The supervisor with the real sampler and store, over a source that yields what a test says.
#include "pmcd/supervisor.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "present/run_reports.h"
#include "store/scan.h"
#include "unit/catch.h"
#include "unit/temp_dir.h"

using namespace pmc;

namespace {

/// Each time that it is started, a source takes so many samples.
constexpr std::uint64_t kSamples = 7;

class ScriptedSource final : public source::Source {
 public:
  explicit ScriptedSource(bool breaks) : breaks_(breaks) {}

  void wake(os::Poller& /*poller*/) override {}
  void start() override {}
  void select_group(std::uint32_t /*group*/) override {}
  void stop() override {}
  void drain(std::vector<Record>& records) override {
    if (breaks_) throw Error("the ring broke");
    for (; taken_ < kSamples; ++taken_) {
      records.emplace_back(
          Sample{.time = os::monotonic_now() - kMillisecond, .pc = 1, .weight = 1, .pid = pid_, .tid = pid_});
    }
  }
  void report_counters(Nanos /*time*/, std::vector<Record>& /*records*/) override {}

 private:
  bool breaks_;
  std::uint64_t taken_ = 0;
  std::uint32_t pid_ = getpid();
};

/// A folder, and the daemons that run on it one after another.
struct Host {
  void boot(bool start_now) {
    supervisor.reset();
    poller.emplace();
    const auto observer = [this](const Run& /*run*/, const Window& piece) {
      ++pieces;
      markers_seen += piece.markers.size();
    };
    supervisor.emplace(options, archive, *poller, observer, start_now, [this](const collect::Options& asked) {
      if (asked.backend == "absent" || counters_taken) throw Error("no counters");
      collect::Choice choice{.source = std::make_unique<ScriptedSource>(std::exchange(next_breaks, false))};
      choice.plan.events = {{.name = "ticks", .period = 1}};
      choice.scope.pids = {static_cast<std::uint32_t>(getpid())};
      choice.run = {.started = os::wall_now(), .source = "perf", .backend = asked.backend};
      return choice;
    });
  }

  /// Runs the daemon's loop. If the condition never comes, the test runner's time limit ends it.
  void run_until(const std::function<bool()>& condition) {
    for (supervisor->tick(); !condition(); supervisor->tick())
      poller->wait(os::monotonic_now() + 5 * kMillisecond);
  }

  struct StoredTotals {
    std::uint64_t samples = 0;
    std::size_t windows = 0;
    std::vector<std::string> gaps;
  };

  /// By the backend of each stored run, which must all have ended.
  std::map<std::string, StoredTotals> stored() const {
    const auto scan = store::open_scan(archive.dir());
    std::map<RunId, std::string> backends;
    for (const StoredRun& run : scan->runs()) {
      CHECK(run.ended);
      backends[run.id] = run.run.backend;
    }
    std::map<std::string, StoredTotals> totals;
    for (const auto& hour : scan->hours()) {
      StoredTotals& sum = totals[backends.at(hour.run)];
      for (const auto& window : scan->windows(hour)) {
        const store::Summary summary = scan->summary(window.id);
        sum.windows += 1;
        for (const store::Group& group : summary.groups) sum.samples += group.amount.samples;
        for (const Gap& gap : summary.stats.gaps) sum.gaps.push_back(gap.reason);
      }
    }
    return totals;
  }

  [[nodiscard]] std::size_t runs() const { return store::open_scan(archive.dir())->runs().size(); }

  TempDir folder;
  store::Archive archive{folder.path(), store::Limits::none(), present::run_reports};
  collect::Options options{.backend = "first", .window = kHour};
  bool next_breaks = false;
  bool counters_taken = false;
  std::atomic<std::size_t> pieces = 0;
  std::atomic<std::size_t> markers_seen = 0;
  std::optional<os::Poller> poller;
  std::optional<pmcd::Supervisor> supervisor;
};

}  // namespace

TEST_CASE_METHOD(Host, "starting and stopping twice is as once") {
  boot(false);
  CHECK_FALSE(supervisor->status().sampling);
  supervisor->start();
  supervisor->start();
  CHECK(supervisor->status().sampling);
  supervisor->stop();
  supervisor->stop();
  CHECK_FALSE(supervisor->status().sampling);
  CHECK(supervisor->status().totals.samples == kSamples);
  CHECK(runs() == 1);
  CHECK(stored().at("first").samples == kSamples);
}

TEST_CASE_METHOD(Host, "the next daemon resumes sampling unless it was stopped") {
  boot(true);
  supervisor->suspend();
  boot(false);
  CHECK(supervisor->status().sampling);
  supervisor->stop();
  boot(false);
  CHECK_FALSE(supervisor->status().sampling);
  CHECK(runs() == 2);
}

TEST_CASE_METHOD(Host, "somebody else's file named sampling starts nothing and is kept") {
  const std::string path = folder.path() + "/sampling";
  std::ofstream(path) << "notes";
  boot(false);
  CHECK_FALSE(supervisor->status().sampling);
  supervisor->start();
  supervisor->stop();
  CHECK(std::filesystem::file_size(path) == 5);
}

TEST_CASE_METHOD(Host, "a start that fails leaves the daemon idle, and able to start later") {
  boot(false);
  counters_taken = true;
  CHECK_THROWS_AS(supervisor->start(), Error);
  CHECK_FALSE(supervisor->status().sampling);
  counters_taken = false;
  boot(false);
  CHECK_FALSE(supervisor->status().sampling);
  supervisor->start();
  CHECK(supervisor->takes_samples());
}

TEST_CASE_METHOD(Host, "a reload ends the run and begins another") {
  boot(true);
  options.backend = "second";
  supervisor->reconfigure(options);
  supervisor->stop();
  const auto totals = stored();
  CHECK(totals.at("first").samples == kSamples);
  CHECK(totals.at("second").samples == kSamples);
}

TEST_CASE_METHOD(Host, "after a reload that cannot work the run goes on, with a gap that says why") {
  boot(true);
  options.backend = "absent";
  CHECK_THROWS_AS(supervisor->reconfigure(options), Error);
  CHECK(supervisor->takes_samples());
  supervisor->stop();
  CHECK(runs() == 1);
  CHECK(stored().at("first").samples == 2 * kSamples);
  CHECK(stored().at("first").gaps == std::vector<std::string>{"a reload changed what is sampled"});
}

TEST_CASE_METHOD(Host, "a sampler that fails is replaced, and the gap is stored") {
  next_breaks = true;
  boot(true);
  run_until([&] { return !supervisor->takes_samples(); });
  CHECK(supervisor->status().sampling);
  CHECK(supervisor->status().paused == "the sampler failed");
  run_until([&] { return supervisor->takes_samples(); });
  supervisor->stop();
  CHECK(runs() == 1);
  CHECK(stored().at("first").samples == kSamples);
  CHECK(stored().at("first").gaps == std::vector<std::string>{"the sampler failed"});
}

TEST_CASE_METHOD(Host, "cuts for a live view do not shorten the stored windows") {
  boot(true);
  for (std::size_t cuts = 1; cuts <= 3; ++cuts) {
    supervisor->cut();
    run_until([&] { return pieces == cuts; });
  }
  supervisor->stop();
  CHECK(stored().at("first").windows == 1);
  CHECK(stored().at("first").samples == kSamples);
}

TEST_CASE_METHOD(Host, "a duration ends the run for good") {
  options.duration = kMillisecond;
  boot(true);
  run_until([&] { return !supervisor->status().sampling; });
  boot(false);
  CHECK_FALSE(supervisor->status().sampling);
  CHECK(runs() == 1);
}

TEST_CASE_METHOD(Host, "markers are stored, whether or not it samples") {
  const auto mark = [&](const char* name) {
    supervisor->mark(
        {.arrivals = {{os::monotonic_now(), {.time = os::wall_now(), .name = name, .trusted = true}}}});
  };
  boot(false);
  mark("idle");
  supervisor->start();
  mark("sampling");
  run_until([&] { return markers_seen == 1; });
  supervisor->stop();
  auto names = store::open_scan(archive.dir())->mark_names();
  std::ranges::sort(names);
  CHECK(names == std::vector<std::string>{"idle", "sampling"});
}
