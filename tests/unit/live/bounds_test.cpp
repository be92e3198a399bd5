// SPDX-License-Identifier: GPL-2.0-or-later
// What the daemon keeps for those who watch it.
#include "pmcd/live_windows.h"
#include "store/local/spool.h"
#include "store/raw/packed_window.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {

TEST_CASE("live windows take 8 MiB at most, and nothing once sampling has stopped") {
  pmcd::LiveWindows live;
  live.set_sampling(true);
  Dice dice(1);
  Window window = window_of(kMidnight, {{"main"}});
  // Random bytes cannot be packed, so each window takes a little over 3 MiB.
  std::string& noise = window.functions[0].name;
  noise.resize(3U << 20U);
  for (char& byte : noise) byte = static_cast<char>(dice.below(256));
  for (window.monotonic_from = 1; window.monotonic_from <= 5; ++window.monotonic_from) {
    live.renew();
    live.offer(run_at(kMidnight), window);
  }
  CHECK(live.part("live 0 0").value().starts_with("4 "));
  live.set_sampling(false);
  CHECK(live.part("live 0 0").value().empty());
}

TEST_CASE("a spool gives back every window, whether it stored them early or at the end") {
  Dice dice(2);
  store::Spool spool;
  Sums expected;
  for (int second = 0; second < 3; ++second) {
    // The last is packed in several parts.
    const std::vector<Samples> all = dice.samples(second == 2 ? 12'000 : 50, 50, false);
    for (const Samples& each : all) expected[each.module + " " + each.function] += each.count;
    spool.add(raw::pack_window(run_at(kMidnight), window_of(kMidnight + second * kSecond, all, kSecond)));
    if (second == 0) spool.store_added();
  }
  CHECK(!spool.full());
  query::History history({}, kMidnight + kDay, spool.finish());
  const query::Profile profile = query::make_profile(history, {.by = {"function"}});
  CHECK(samples_of(profile) == expected);
  CHECK(profile.overview.sampled_seconds == 3);
}

}  // namespace made_up
