// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/switch_cost.h"

#include <sched.h>
#include <semaphore.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/quiet_thread.h"
#include "events/affinity.h"

namespace pmc::waits {
namespace {

/// Real switches find colder caches than these do, and noise may hide all of the difference.
constexpr double kLeastSwitchCost = 100;
constexpr int kBatches = 8;
constexpr int kTurnsInBatch = 100;

/// The least CPU time for a switch in any batch.
double time_switches() {
  std::array<sem_t, 2> turns{};
  for (sem_t& turn : turns) sem_init(&turn, 0, 0);
  const auto cpu = static_cast<unsigned>(sched_getcpu());
  std::array<Nanos, kBatches> times{};
  const auto play = [&](std::size_t side) {
    const events::ScopedAffinity pinned({cpu});
    for (Nanos& time : times) {
      const Nanos began = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
      for (int turn = 0; turn < kTurnsInBatch; ++turn) {
        if (side == 0) sem_post(&turns[1]);
        while (sem_wait(&turns.at(side)) != 0) continue;
        if (side == 1) sem_post(turns.data());
      }
      if (side == 0) time = os::read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
    }
  };
  std::thread answering = os::quiet_thread("pmc-calibrate", std::bind_front(play, 1));
  try {
    os::quiet_thread("pmc-calibrate", std::bind_front(play, 0)).join();
  } catch (const std::system_error&) {
    for (int turn = 0; turn < kBatches * kTurnsInBatch; ++turn) sem_post(&turns[1]);
  }
  answering.join();
  return static_cast<double>(std::ranges::min(times)) / kTurnsInBatch;
}

}  // namespace

double measure_switch_cost(Hook& hook) {
  double cost = 0;
  try {
    hook.turn_off();
    cost = -time_switches();
    hook.turn_on(PMCS_MAX_WAIT_PERIOD);
    cost += time_switches();
  } catch (const std::system_error&) {
    cost = 0;
  }
  hook.turn_off();
  return std::max(cost, kLeastSwitchCost);
}

}  // namespace pmc::waits
