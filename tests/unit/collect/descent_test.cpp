// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>
#include <map>
#include <random>

#include "collect/source/descent_filter.h"
#include "collect/source/perf_shortfall.h"
#include "unit/catch.h"

namespace pmc::source {
namespace {

/// Yields its records in its first pass, a hundred at a time.
class ScriptedSource final : public Source {
 public:
  explicit ScriptedSource(std::vector<Record> records) : records_(std::move(records)) {}
  void wake(os::Poller& /*poller*/) override {}
  void start() override {}
  void select_group(std::uint32_t /*group*/) override {}
  void stop() override {}
  void drain(std::vector<Record>& records) override {
    for (int count = 0; count < 100 && is_midway(); ++count) records.push_back(std::move(records_[next_++]));
  }
  [[nodiscard]] bool is_midway() const override { return next_ < records_.size(); }
  void report_counters(Nanos /*time*/, std::vector<Record>& /*records*/) override {}

 private:
  std::vector<Record> records_;
  std::size_t next_ = 0;
};

/// Above any real process's ID.
constexpr std::uint32_t kCommand = 5'000'000;

std::unique_ptr<Source> filtered(std::vector<Record> records) {
  return filter_by_descent(std::make_unique<ScriptedSource>(std::move(records)),
                           {.scope = {.pids = {kCommand}, .before_exec = true}, .events = {{}}});
}

TEST_CASE("only a command's descendants pass, in whatever order the rings are read and IDs are reused") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);  // NOLINT(cert-msc*)
    std::vector<Record> records{Sample{.time = 1, .pid = kCommand},
                                Rename{.time = 2, .pid = kCommand, .exec = true}};
    std::map<std::uint32_t, bool> ours{{kCommand, true}};
    std::vector<Nanos> expected;
    std::uint64_t sequence = 1;
    for (Nanos time = 3; time < 500; ++time) {
      const std::uint32_t pid = kCommand + random() % 12;
      if (random() % 3 == 0) {
        const std::uint32_t child = kCommand + 1 + random() % 11;
        records.emplace_back(Fork{.time = time, .pid = child, .parent_pid = pid});
        ours[child] = ours[pid];
      } else {
        records.emplace_back(Sample{.time = time, .sequence = sequence++, .pid = pid});
        if (ours[pid]) expected.push_back(time);
      }
    }
    std::shuffle(records.begin(), records.end(), random);

    std::vector<Record> passed;
    filtered(records)->drain(passed);
    std::vector<Nanos> times;
    for (const Record& record : passed) {
      const auto* sample = std::get_if<Sample>(&record);
      if (sample == nullptr) continue;
      CHECK(sample->sequence == times.size());
      times.push_back(sample->time);
    }
    CHECK(times == expected);
  }
}

TEST_CASE("after lost records, the ID of a process that has ended is a stranger's") {
  constexpr std::uint32_t kChild = kCommand + 1;
  std::vector<Record> passed;
  filtered({Rename{.time = 1, .pid = kCommand, .exec = true}, Fork{2, kChild, kChild, kCommand, kCommand},
            Exit{3, kChild, kChild}, Sample{.time = 4, .pid = kChild}, SidebandLoss{5},
            Sample{.time = 6, .pid = kChild}})
      ->drain(passed);
  REQUIRE(passed.size() == 5);
  CHECK(time_of(passed.back()) == 5);
}

TEST_CASE("records that are newer than a drain wait, until the last one") {
  const auto source = filtered({Rename{.time = INT64_MAX - 1, .pid = kCommand, .exec = true}});
  std::vector<Record> passed;
  source->drain(passed);
  CHECK(passed.empty());
  source->stop();
  source->drain(passed);
  CHECK(passed.size() == 1);
}

TEST_CASE("samples and the unsampled rest add up to the count, and never pass it") {
  constexpr std::uint64_t kPeriod = 100;
  std::mt19937 random(1);  // NOLINT(cert-msc*)
  Shortfall shortfall({{.period = kPeriod}}, 1);
  std::uint64_t counted = 0;
  std::uint64_t accounted = 0;
  std::uint64_t under_way = 0;
  for (int step = 1; step <= 1000; ++step) {
    const std::uint64_t events = random() % 300;
    counted += events;
    for (under_way += events; under_way >= kPeriod; under_way -= kPeriod) {
      shortfall.add({.weight = kPeriod});
      accounted += kPeriod;
    }
    if (random() % 20 == 0) under_way = 0;  // The thread ends.
    std::vector<Record> records;
    shortfall.report_counters(step, {{counted}}, step == 1000, records);
    for (const Record& record : records) accounted += std::get<Unsampled>(record).total;
    REQUIRE(accounted <= counted);
  }
  CHECK(accounted == counted);
}

}  // namespace
}  // namespace pmc::source
