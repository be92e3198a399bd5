// SPDX-License-Identifier: GPL-2.0-or-later
#include <csignal>
#include <thread>

#include "collect/sampler/choice.h"
#include "collect/stacks/stack_walker.h"
#include "unit/naming/sampled_process.h"

namespace pmc::testing {
namespace {

using StackMode = source::StackSettings::Mode;

/// Samples of a real program that is still running, and whose mappings have ceased to change.
struct RecordedProgram {
  explicit RecordedProgram(StackMode mode) {
    constexpr std::size_t kSamples = 2000;
    REQUIRE(fgetc(program) == '\n');
    collect::Options options{.request = {.events = {"cpu-clock"}, .frequency = 3000},
                             .scope = {.pids = {pid}},
                             .stacks = {.mode = mode}};
    const collect::Choice choice = collect::choose(options);
    attribution.scan();
    choice.source->start();
    while (samples.size() < kSamples) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      std::vector<Record> records;
      choice.source->drain(records);
      for (Record& record : records) {
        if (auto* sample = std::get_if<Sample>(&record)) samples.push_back(std::move(*sample));
      }
    }
  }
  ~RecordedProgram() {
    kill(static_cast<pid_t>(pid), SIGKILL);
    pclose(program);
  }

  /// The sample's count as one more in `aggregator`, once any tables have come.
  void count_plainly(const Sample& sample, aggregate::Aggregator& aggregator) {
    const auto add = [&](const collect::DeferredSample& /*sample*/, const aggregate::Callers& callers) {
      aggregator.add(sample, task, {}, &callers);
    };
    if (const aggregate::Callers* callers = walker.callers_of(sample)) return add({}, *callers);
    walker.defer(sample, task, {}, add);
    for (; !walker.deferred().empty(); usleep(1000)) walker.resume(add);
  }

  // NOLINTNEXTLINE(cert-env33-c)
  FILE* program = popen(
      "echo $$; exec /usr/bin/python3 -c \"import json, os, zlib\nprint(flush=True)\n"
      "for _ in range(10**6): zlib.compress(json.dumps([os.stat('/'), {'a': [1.5] * 50}] * 20).encode())\"",
      "re");
  std::uint32_t pid = [this] {
    std::array<char, 16> line{};
    return static_cast<std::uint32_t>(std::stoul(fgets(line.data(), line.size(), program)));
  }();
  collect::Attribution attribution{{.whole_machine = false, .pids = {pid}, .unwind_tables = true}};
  collect::StackWalker walker{attribution, 1024, {}};
  std::shared_ptr<const Task> task = collect::task_called("python3");
  std::vector<Sample> samples;
};

using FrameList = std::pair<std::vector<std::pair<const Image*, std::uint64_t>>, bool>;

/// Each sample's stack. The kernel's images change with time, so only the offsets tell there.
std::vector<FrameList> stacks_in(const Tally& tally) {
  std::vector<FrameList> lists;
  for (const SampleRow& row : tally.rows) {
    const Stack& stack = tally.window.stacks.at(tally.window.counts.at(row.count).key.stack);
    lists.push_back({{}, stack.truncated});
    for (const std::uint32_t frame : stack.frames) {
      const auto& [image, offset] = tally.locations.at(frame);
      lists.back().first.emplace_back(is_kernel_address(offset) ? nullptr : image.get(), offset);
    }
  }
  return lists;
}

}  // namespace

TEST_CASE("the quick walk gives every recorded stack as the plain one does, on any number of threads") {
  RecordedProgram recorded(GENERATE(StackMode::unwind, StackMode::frame_pointers));
  aggregate::Aggregator aggregator(true);
  // The first pass has the files read.
  for (const Sample& sample : recorded.samples) recorded.count_plainly(sample, aggregator);
  aggregator.take();
  for (const Sample& sample : recorded.samples) recorded.count_plainly(sample, aggregator);
  const Tally plain = aggregator.take();

  for (const unsigned threads : {1, 4}) {
    const std::uint64_t before = recorded.walker.totals().quick;
    recorded.walker.pool().use_threads(threads);
    recorded.walker.walk_ahead(recorded.samples);
    for (std::size_t index = 0; index < recorded.samples.size(); ++index)
      aggregator.add(recorded.samples[index], recorded.task, {}, recorded.walker.walked_callers_of(index));
    CHECK((stacks_in(aggregator.take()) == stacks_in(plain)));
    CHECK(recorded.walker.totals().quick - before > recorded.samples.size() * 9 / 10);
  }
}

}  // namespace pmc::testing
