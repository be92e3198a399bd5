// SPDX-License-Identifier: GPL-2.0-or-later
// The sampling of waits, on made-up schedules whose true times are known.
#include <random>

#include "collect/waits/hook_budget.h"
#include "collect/waits/run_delays.h"
#include "collect/waits/switch_replay.h"
#include "collect/waits/throttling.h"
#include "collect/waits/wait_counter.h"
#include "unit/catch.h"

namespace pmc::waits {
namespace {

constexpr Nanos kBegin = 100 * kSecond;
using Step = SchedulerStep::Kind;

/// Plays switches to a replay. A stack is known by its one frame.
struct Schedule {
  explicit Schedule(std::uint32_t slots = 1024) : replay(slots) {
    replay.set_period(kMillisecond);
    replay.restart(kBegin);
  }

  void step(Step kind, std::uint32_t tid, Nanos time, std::uint64_t stack = 0) {
    SchedulerStep one{time, kind, tid, tid, kind == Step::arrive ? 0U : 1U};
    if (stack != 0) {
      one.sample = std::make_unique<Sample>(Sample{.pid = tid, .tid = tid});
      one.sample->stack = std::make_shared<SampledStack>(SampledStack{.kernel = {stack}});
    }
    replay.take(one, waits);
  }

  /// One whole wait from `now`, of which the last part is on the run queue.
  void wait(std::uint32_t tid, Nanos length, std::uint64_t stack, Nanos ready = 0) {
    if (stack != 0) step(Step::stack, tid, now, stack);
    step(Step::block, tid, now);
    step(Step::wake, tid, now + length - ready);
    step(Step::arrive, tid, now += length);
    now += 100;
  }

  [[nodiscard]] double weight_of(std::uint64_t stack) const {
    double sum = 0;
    for (const EndedWait& ended : waits) {
      if ((ended.sample.stack ? ended.sample.stack->kernel.front() : 0) == stack) sum += ended.sample.weight;
    }
    return sum;
  }

  SwitchReplay replay;
  Nanos now = kBegin + 1;
  std::vector<EndedWait> waits;
};

EndedWait wait_between(Nanos since, Nanos ready, Nanos until, Nanos ran = 0) {
  EndedWait ended{{.pid = 7, .tid = 7}};
  ended.wait = {.since = static_cast<__u64>(kBegin + since),
                .ready = static_cast<__u64>(kBegin + ready),
                .until = static_cast<__u64>(kBegin + until),
                .threshold = kMillisecond,
                .ran = static_cast<__u64>(ran)};
  ended.sample.weight = pmcs_wait_weight(&ended.wait);
  return ended;
}

/// By reason and by time from the beginning.
std::map<std::pair<Wait, Nanos>, Nanos> weights_in(const std::vector<Record>& records) {
  std::map<std::pair<Wait, Nanos>, Nanos> weights;
  for (const Record& record : records) {
    const auto& sample = std::get<Sample>(record);
    weights[{wait_of(sample.flags), sample.time - kBegin}] += static_cast<Nanos>(sample.weight);
  }
  return weights;
}

TEST_CASE("waits of any length keep their shares", "[waits]") {
  const unsigned seed = GENERATE(1, 2, 3);
  std::mt19937 random(seed);
  Schedule schedule;
  constexpr std::array<Nanos, 4> kLengths{2'000, 40'000, 600'000, 30 * kMillisecond};
  std::discrete_distribution<std::size_t> pick{20'000, 1000, 60, 1};
  std::array<double, kLengths.size()> truth{};
  for (int turn = 0; turn < 400'000; ++turn) {
    const std::size_t kind = pick(random);
    truth.at(kind) += static_cast<double>(kLengths.at(kind));
    schedule.wait(5, kLengths.at(kind), kind + 1);
  }
  // Each kind has some 700 samples, and so a standard error below 4%. The longest are exact.
  for (std::size_t kind = 0; kind < kLengths.size(); ++kind)
    CHECK(schedule.weight_of(kind + 1) == Approx(truth.at(kind)).epsilon(kind == 3 ? 1e-9 : 0.15));
}

TEST_CASE("a crowd of waiting threads takes few samples, and keeps its total", "[waits]") {
  constexpr std::uint32_t kThreads = 2000;
  constexpr int kRounds = 200;
  constexpr Nanos kLength = 10 * kMillisecond;
  Schedule schedule(16384);
  for (int round = 0; round <= kRounds; ++round) {
    for (std::uint32_t tid = 1; tid <= kThreads; ++tid) {
      const Nanos time = kBegin + round * kLength + tid * (kLength / kThreads);
      if (round > 0) schedule.step(Step::arrive, tid, time);
      schedule.step(Step::stack, tid, time, 1);
      schedule.step(Step::block, tid, time);
    }
  }
  CHECK(schedule.waits.size() < 2 * kRounds * kLength / kMillisecond + 200);
  CHECK(schedule.weight_of(1) == Approx(static_cast<double>(kLength) * kThreads * kRounds).epsilon(0.05));
}

TEST_CASE("waits without a stack go to others like them, and none is lost", "[waits]") {
  std::mt19937 random(4);
  Schedule schedule;
  for (int turn = 0; turn < 20'000; ++turn) {
    schedule.wait(5, 20'000, random() % 23 == 0 ? 1 : 0);
    schedule.wait(5, 3 * kMillisecond, random() % 23 == 0 ? 2 : 0, kMillisecond);
  }
  schedule.step(Step::exit, 5, schedule.now);
  const double total = 20'000.0 * (20'000 + 3 * kMillisecond);
  CHECK(schedule.weight_of(0) + schedule.weight_of(1) + schedule.weight_of(2) ==
        Approx(total).margin(kMillisecond));
  CHECK(schedule.weight_of(1) == Approx(20'000.0 * 20'000).epsilon(0.02));
  CHECK(schedule.weight_of(0) < 0.01 * total);
  double ready = 0;
  for (const EndedWait& ended : schedule.waits)
    ready += static_cast<double>(ended.wait.until - ended.wait.ready);
  CHECK(ready == Approx(20'000.0 * kMillisecond).epsilon(0.001));
}

TEST_CASE("a thread's last waits without a stack go to the one before them", "[waits]") {
  Schedule schedule;
  schedule.wait(5, 3 * kMillisecond, 1);
  schedule.wait(5, 3 * kMillisecond, 0);
  schedule.wait(5, 40 * kMillisecond, 0);
  schedule.step(Step::exit, 5, schedule.now);
  CHECK(schedule.weight_of(1) == 6.0 * kMillisecond);
  CHECK(schedule.weight_of(0) == 40.0 * kMillisecond);
}

TEST_CASE("a thread that was asleep at the start has waited since then, and an ended one waits no more",
          "[waits]") {
  Schedule schedule;
  schedule.step(Step::arrive, 5, kBegin + kSecond);
  REQUIRE(schedule.waits.size() == 1);
  CHECK(schedule.waits[0].sample.weight == kSecond);
  CHECK(schedule.waits[0].wait.ready == schedule.waits[0].wait.until);
  schedule.step(Step::exit, 5, kBegin + 2 * kSecond);
  schedule.step(Step::block, 5, kBegin + 3 * kSecond);
  CHECK_FALSE(find_waiter(schedule.replay.table(), 5));
}

TEST_CASE("a thread that takes its process's ID in an exec goes on counting, and leaves no slot", "[waits]") {
  Schedule schedule;
  const auto step = [&](Step kind, std::uint32_t tid, Nanos time) {
    SchedulerStep one{kBegin + time, kind, 5, tid};
    schedule.replay.take(one, schedule.waits);
  };
  step(Step::fork, 6, 1);
  step(Step::exit, 5, 2);
  step(Step::block, 5, 3);
  step(Step::arrive, 6, 4);
  step(Step::block, 5, kSecond);
  step(Step::arrive, 5, 3 * kSecond);
  CHECK(schedule.weight_of(0) == 2.0 * kSecond);
  CHECK_FALSE(find_waiter(schedule.replay.table(), 6));
}

TEST_CASE("waits after the end are not carried into the time that counts", "[waits]") {
  Schedule schedule;
  schedule.replay.end_at(schedule.now);
  schedule.wait(5, 10 * kMillisecond, 0);
  REQUIRE(schedule.waits.size() == 1);
  CHECK_FALSE(schedule.waits[0].is_carried);
}

TEST_CASE("a full table loses waits, and invents none", "[waits]") {
  Schedule schedule(4);
  for (std::uint32_t tid = 1; tid <= 4; ++tid) schedule.step(Step::block, tid, kBegin + 1);
  schedule.step(Step::block, 9, kBegin + 5 * kSecond);
  CHECK(schedule.replay.untracked() == 1);
  schedule.step(Step::exit, 1, kBegin + 6 * kSecond);
  schedule.step(Step::arrive, 9, kBegin + 7 * kSecond);
  CHECK(schedule.weight_of(0) == 2.0 * kSecond);
}

TEST_CASE("a wait counts once, in the windows that it lay in", "[waits]") {
  WaitCounter counter(0, 1);
  std::vector<Record> records;
  counter.add_lasting(wait_between(0, kSecond, kSecond), Wait::lock, {kMillisecond}, records);
  counter.add_ended(wait_between(0, 1900 * kMillisecond, 2500 * kMillisecond), Wait::lock,
                    {kMillisecond, {kBegin + 2 * kSecond}, kBegin + 2400 * kMillisecond}, records);
  CHECK(weights_in(records) ==
        std::map<std::pair<Wait, Nanos>, Nanos>{{{Wait::lock, kSecond}, kSecond},
                                                {{Wait::lock, 2 * kSecond}, 900 * kMillisecond},
                                                {{Wait::cpu, 2 * kSecond}, 100 * kMillisecond},
                                                {{Wait::cpu, 2400 * kMillisecond}, 400 * kMillisecond}});
  CHECK(std::get<Sample>(records.front()).repeats == 1000);
}

TEST_CASE("parts that are shorter than a period add up", "[waits]") {
  WaitCounter counter(0, GENERATE(1, 2));
  std::vector<Record> records;
  for (Nanos since = 0; since < 2 * kSecond; since += 2 * kMillisecond)
    counter.add_ended(wait_between(since, since + 475'000, since + 500'000), Wait::sleep, {kMillisecond},
                      records);
  std::map<Wait, Nanos> totals;
  for (const auto& [key, weight] : weights_in(records)) totals[key.first] += weight;
  CHECK(std::abs(totals[Wait::sleep] - 950 * kMillisecond) <= kMillisecond);
  CHECK(std::abs(totals[Wait::cpu] - 50 * kMillisecond) <= kMillisecond);
}

TEST_CASE("only the waits of threads that hardly ran are idle, and never those for a disk", "[waits]") {
  const auto is_idle = [](WaitCounter& counter, const EndedWait& ended, Wait reason) {
    std::vector<Record> records;
    counter.add_ended(ended, reason, {kMillisecond}, records);
    return (std::get<Sample>(records.front()).flags & kIdleThread) != 0;
  };
  WaitCounter counter(0, 1);
  CHECK(is_idle(counter, wait_between(0, kSecond, kSecond, kMillisecond), Wait::lock));
  CHECK_FALSE(is_idle(counter, wait_between(kSecond, 2 * kSecond, 2 * kSecond, kMillisecond), Wait::disk));
  CHECK_FALSE(is_idle(counter, wait_between(3 * kSecond, 4 * kSecond, 4 * kSecond, kSecond), Wait::lock));
  // What it did long ago no longer counts.
  is_idle(counter, wait_between(4 * kSecond, 15 * kSecond, 15 * kSecond, kSecond), Wait::lock);
  CHECK(is_idle(counter, wait_between(15 * kSecond, 26 * kSecond, 26 * kSecond, kSecond), Wait::lock));
}

TEST_CASE("schedstat's time goes to wake-ups, less what preemption explains", "[waits]") {
  RunDelays delays([](std::uint32_t /*pid*/, std::uint32_t /*tid*/) { return 26 * kMillisecond; });
  delays.begin_thread(7);
  std::vector waits{wait_between(0, 0, 10 * kMillisecond),
                    wait_between(0, 2 * kMillisecond, 2 * kMillisecond),
                    wait_between(0, 50 * kMillisecond, 50 * kMillisecond)};
  delays.share_out(waits);
  CHECK(static_cast<double>(waits[1].wait.until - waits[1].wait.ready) == Approx(2 * kMillisecond).margin(2));
  CHECK(static_cast<double>(waits[2].wait.until - waits[2].wait.ready) ==
        Approx(14 * kMillisecond).margin(2));
}

TEST_CASE("throttled time follows from how long the queues were stopped", "[waits]") {
  const QuotaUse use{.stopped = 750 * kMillisecond, .granted = 250 * kMillisecond};
  CHECK(throttled_time({}, kSecond, 1, 1) == 0);
  // Alone; beside another cgroup; four in one queue; and one on each of four CPUs.
  CHECK(throttled_time(use, 750 * kMillisecond, 1, 1) == 750 * kMillisecond);
  CHECK(throttled_time(use, 1200 * kMillisecond, 1, 1) == 750 * kMillisecond);
  CHECK(throttled_time(use, 3750 * kMillisecond, 4, 1) == 3 * kSecond);
  CHECK(throttled_time(use, 900 * kMillisecond, 4, 4) == 750 * kMillisecond);
}

TEST_CASE("moving waits to throttled loses nothing, with rows or without", "[waits]") {
  const CountKey ready{.flags = with_wait(0, Wait::cpu)};
  CountKey other = ready;
  other.task = 1;
  Tally tally;
  tally.window.tasks = {{.tid = 7}, {.tid = 8}};
  tally.window.counts = {{other, 5, 5000, 5e6}, {ready, 100, 100'000, 1e8}};
  if (GENERATE(false, true)) {
    tally.rows = {{.weight = 60'000, .count = 1, .repeats = 60},
                  {.weight = 5000, .count = 0, .repeats = 5},
                  {.weight = 40'000, .count = 1, .repeats = 40}};
  }
  move_to_throttled(tally, {{7, 0.75}, {8, 1}});
  std::map<std::pair<std::uint32_t, Wait>, std::uint64_t> totals;
  for (const Count& count : tally.window.counts) {
    CHECK(count.total == 1000 * count.samples);
    totals[{count.key.task, wait_of(count.key.flags)}] += count.total;
  }
  CHECK(totals == decltype(totals){{{0, Wait::cpu}, 25'000},
                                   {{0, Wait::throttled}, 75'000},
                                   {{1, Wait::throttled}, 5000}});
  std::vector<Count> left = tally.window.counts;
  for (const SampleRow& row : tally.rows) left.at(row.count).total -= row.weight;
  CHECK((tally.rows.empty() || std::ranges::count(left, 0, &Count::total) == 3));
}

TEST_CASE("a dear hook is on for as long as its part of the cap pays for", "[waits]") {
  constexpr Nanos kRound = 50 * kMillisecond;
  HookBudget budget(0.02);
  bool is_on = true;
  Nanos spent = 0;
  for (Nanos time = 0; time < kHour; time += kRound) {
    const Nanos cost = is_on ? kRound / 10 : 0;
    spent += cost;
    budget.account(kRound, cost);
    is_on = is_on ? !budget.is_spent() : budget.has_recovered();
  }
  CHECK(static_cast<double>(spent) / kHour == Approx(0.3 * 0.02).epsilon(0.02));
}

}  // namespace
}  // namespace pmc::waits
