// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_throttle.h"
#include "unit/catch.h"

namespace pmc::source {
namespace {

using Rate = ThrottleTracker::Traits::Rate;
using Running = ThrottleTracker::Running;

constexpr Nanos kTick = 4000;
constexpr std::uint64_t kPeriod = 300;

/// What is added to the weight of a thread's sample. Thread 0 is an idle CPU.
std::uint64_t added(ThrottleTracker& books, std::uint32_t tid, Nanos time) {
  Sample sample{
      .time = time, .weight = kPeriod, .tid = tid, .context = tid == 0 ? Context::idle : Context::task};
  books.weigh(sample, 0);
  return sample.weight - kPeriod;
}

/// Thread 1 has had a period every 100 ns, and is throttled at 10,100.
ThrottleTracker throttled(Rate rate, bool follows_thread) {
  ThrottleTracker books({.rate = rate, .follows_thread = follows_thread, .tick = kTick});
  added(books, 1, 10'000);
  books.throttle(10'100);
  added(books, 1, 10'100);
  return books;
}

}  // namespace

TEST_CASE("a pause is made up for once, at the rate before it") {
  ThrottleTracker books = throttled(Rate::measured, false);
  books.unthrottle(12'100);
  CHECK(added(books, 1, 12'200) == 3 * 2000);
  CHECK(added(books, 1, 12'300) == 0);
  CHECK(books.take_throttled_time(13'000) == 2000);
}

TEST_CASE("a counted rate holds for the samples before the pause too") {
  ThrottleTracker books = throttled(Rate::measured, false);
  books.use_rate(10);
  books.unthrottle(12'100);
  CHECK(added(books, 1, 12'200) + kPeriod == 10 * 2100);
}

TEST_CASE("a pause is shared among those that ran in it") {
  ThrottleTracker books = throttled(Rate::clock, false);
  books.switch_to(Running::code, 2, 10'600);
  books.switch_to(Running::code, 3, 11'300);
  books.switch_to(Running::idle, 0, 11'400);
  books.unthrottle(61'400);
  CHECK(added(books, 2, 61'500) == 700);
  CHECK(added(books, 0, 61'600) == 50'000);
  CHECK(added(books, 1, 61'700) == 500);
  CHECK(added(books, 1, kSecond) == 100);  // Thread 3 was never sampled.
}

TEST_CASE("a thread is owed nothing for its sleep") {
  ThrottleTracker seen = throttled(Rate::measured, true);
  seen.switch_to(Running::other, 1, 10'600);
  seen.switch_to(Running::code, 2, 10'610);
  seen.unthrottle(900'000);
  CHECK(added(seen, 1, 900'100) == 3 * 500);

  ThrottleTracker unseen = throttled(Rate::measured, true);
  unseen.unthrottle(900'000);
  CHECK(added(unseen, 1, 900'100) <= 3 * kTick);
}

TEST_CASE("a pause ends when its stream is rotated out") {
  ThrottleTracker books = throttled(Rate::clock, false);
  books.turned_off(10'500);
  books.switch_to(Running::code, 2, 11'000);
  books.unthrottle(900'000);
  CHECK(added(books, 2, 900'100) == 0);
  CHECK(added(books, 1, 900'200) == 400);
  CHECK(books.take_throttled_time(kSecond) == 400);
}

}  // namespace pmc::source
