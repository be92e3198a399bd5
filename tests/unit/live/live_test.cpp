// SPDX-License-Identifier: GPL-2.0-or-later
// Windows cross the control socket, from a daemon to `top`.

#include <thread>

#include "base/control.h"
#include "pmcctl/live_feed.h"
#include "pmcd/live_windows.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

/// The daemon's side of the socket, and a `top` that watches it.
struct Watched {
  void offer(int second, const std::vector<Samples>& samples) {
    live.offer(run_at(kMidnight), window_of(kMidnight + second * kSecond, samples, kSecond));
  }

  /// Fetches what is new, and returns all that `top` then has.
  Sums fetch() {
    std::atomic<bool> done = false;
    std::jthread daemon([&] {
      while (!done) poller.wait(os::monotonic_now() + kMillisecond);
    });
    CHECK_NOTHROW(feed->add_to(*scan));
    done = true;
    query::History history({}, kMidnight + kDay, scan);
    const query::Profile profile = query::make_profile(history, {.by = {"function"}});
    return profile.rankings.empty() ? Sums() : totals_of(profile);
  }

  TempDir dir;
  pmcd::LiveWindows live;
  os::Poller poller;
  int requests = 0;
  control::ControlServer server{dir.path(), poller, [this](const std::string& request, control::Access) {
                                  ++requests;
                                  return live.part(request).value();
                                }};
  std::unique_ptr<pmcctl::LiveFeed> feed = pmcctl::watch_daemon(dir.path());
  std::shared_ptr<store::MemoryScan> scan = std::make_shared<store::MemoryScan>();
};

}  // namespace

TEST_CASE_METHOD(Watched, "a window that fills several messages arrives whole, and only once") {
  std::vector<Samples> samples = Dice(1).samples(12'000, 50, false);
  for (Samples& each : samples) each.weight = 1000;  // So many different weights would be rounded.
  Sums expected{{"app after", 1000}};
  for (const Samples& each : samples) expected[each.module + " " + each.function] += each.count * each.weight;
  live.renew();
  offer(0, samples);
  offer(1, {{"after"}});
  CHECK(fetch() == expected);
  CHECK(requests > 3);
  CHECK(fetch() == expected);
}

TEST_CASE_METHOD(Watched, "the daemon keeps only the latest windows, and none until it is watched") {
  offer(0, {{"unwatched"}});
  CHECK(fetch().empty());
  live.renew();
  for (const int second : {1, 2, 100, 101}) offer(second, {{"at_" + std::to_string(second)}});
  // The window from second 2 may have lasted until second 100.
  CHECK(fetch() == Sums{{"app at_2", 1000}, {"app at_100", 1000}, {"app at_101", 1000}});
}

}  // namespace made_up
