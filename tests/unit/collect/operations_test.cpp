// SPDX-License-Identifier: GPL-2.0-or-later
// Branches and loads, from constructed records.
#include "collect/source/operations.h"

#include <pmcsample/abi.h>
#include <pmcsample/unwind_table.h>
#include <unistd.h>

#include <bit>
#include <random>

#include "base/os/clock.h"
#include "base/os/perf_event.h"
#include "collect/aggregate/aggregator.h"
#include "collect/source/kmod_decode.h"
#include "collect/source/perf_attributes.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_source.h"
#include "unit/catch.h"
#include "unit/collect/packed.h"

namespace pmc::source {
namespace {

constexpr std::uint64_t kLoad = PERF_MEM_S(OP, LOAD);
constexpr std::uint64_t kHit = kLoad | PERF_MEM_S(LVL, HIT);
constexpr std::uint64_t kFromMemory = kHit | PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM);
constexpr std::uint64_t kKernelText = 0xffffffff81000000;
using Operations = std::vector<SampledOperation>;

perf_event_attr attributes_for(Encoding::Precision precision, bool branches,
                               StackSettings::Mode stacks = StackSettings::Mode::none) {
  const Event event{
      .kernel = false, .branches = branches, .period = 1024, .encodings = {{.precision = precision}}};
  return sampling_attributes({.stacks = {stacks}}, event, event.encodings[0]);
}

}  // namespace

TEST_CASE("PEBS is asked for no skid, and IBS for no filter") {
  const perf_event_attr pebs = attributes_for(Encoding::Precision::pebs, false);
  CHECK((pebs.precise_ip == 2 && pebs.exclude_kernel == 1));
  const perf_event_attr ibs = attributes_for(Encoding::Precision::ibs, false);
  CHECK((ibs.precise_ip == 0 && ibs.exclude_kernel == 0 && ibs.exclude_hv == 0));
}

TEST_CASE("a PEBS sample gives its branches and its load, if it is exact") {
  // In the order of perf_event_open(2): IP, TID, TIME, ADDR, BRANCH_STACK, WEIGHT_STRUCT, DATA_SRC, CGROUP.
  const auto body = packed(0x401000ULL, 7U, 8U, 999ULL, 0x7f00beefULL, 3ULL, 0x400ff0ULL, 0x401000ULL,
                           0b01ULL, 0ULL, 0ULL, 0ULL, 0x400f00ULL, 0x400f80ULL, 0b10ULL, 230U,
                           std::uint16_t{250}, std::uint16_t{0}, kFromMemory, 42ULL);
  const perf_event_attr attributes = attributes_for(Encoding::Precision::pebs, true);
  const auto decoded = [&](std::uint16_t misc, ByteSpan bytes) {
    return decode_perf_sample({PERF_RECORD_SAMPLE, misc, 0}, ByteCursor(bytes), attributes);
  };
  const Sample sample = decoded(PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, body).value();
  CHECK(sample.operations == Operations{{Outcome::mispredicted, 0x400ff0, 0x401000},
                                        {Outcome::predicted, 0x400f00, 0x400f80},
                                        {Outcome::memory, 0x401000, 0x7f00beef, 230}});
  CHECK(sample.cgroup == 42);
  CHECK(decoded(PERF_RECORD_MISC_USER, body).value().operations.size() == 2);
  CHECK(decoded(PERF_RECORD_MISC_GUEST_USER, body).value().operations.empty());
  CHECK_FALSE(decoded(PERF_RECORD_MISC_USER, ByteSpan(body).first(body.size() - 16)));
}

TEST_CASE("a precise sample's stack is unwound from the interrupted instruction, in the interrupted mode") {
  constexpr std::uint64_t kSampled = 0x401000;
  constexpr std::uint64_t kInterrupted = 0x402000;
  perf_event_attr attributes = attributes_for(Encoding::Precision::none, false, StackSettings::Mode::unwind);
  attributes.sample_type = attributes_for(Encoding::Precision::ibs, false).sample_type |
                           PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  const auto stack_after = [&](const std::vector<std::uint64_t>& chain) {
    std::vector<std::uint64_t> words{kSampled, 7, 999, 0, chain.size()};
    words.insert(words.end(), chain.begin(), chain.end());
    words.push_back(PERF_SAMPLE_REGS_ABI_64);
    words.insert(words.end(), std::popcount(attributes.sample_regs_user), kSampled);
    words.insert(words.end(), {8, 0, 8, 0, kFromMemory, 42});
    const ByteCursor fields(std::as_bytes(std::span(words)));
    return *decode_perf_sample({PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0}, fields, attributes)
                .value()
                .stack;
  };
  const SampledStack in_user = stack_after({PERF_CONTEXT_USER, kInterrupted});
  REQUIRE((in_user.is_later && in_user.end == SampledStack::End::slice));
  CHECK(ByteCursor(in_user.slice).take<pmcs_registers>().pc == kInterrupted);

  // These registers are the kernel's, though the sample calls them the user's.
  const SampledStack in_kernel =
      stack_after({PERF_CONTEXT_KERNEL, kKernelText, PERF_CONTEXT_USER, kInterrupted});
  CHECK((in_kernel.is_later && in_kernel.slice.empty() && in_kernel.kernel.empty()));
  CHECK(in_kernel.user == std::vector{kInterrupted});
}

TEST_CASE("an event that needs a leader samples in its turn, and only then") {
  // Clocks stand in for Golden Cove's two events.
  const Encoding led{.perf_type = PERF_TYPE_SOFTWARE,
                     .perf_config = PERF_COUNT_SW_CPU_CLOCK,
                     .leader_config = PERF_COUNT_SW_TASK_CLOCK};
  const auto source = open_perf_source({.scope = {{static_cast<std::uint32_t>(getpid())}},
                                        .events = {{.unit = Unit::nanoseconds,
                                                    .software = true,
                                                    .kernel = false,
                                                    .period = kMillisecond,
                                                    .group = 1,
                                                    .encodings = {led}}}});
  const auto samples_of_some_work = [&] {
    const Nanos end = os::read_clock(CLOCK_THREAD_CPUTIME_ID) + 30 * kMillisecond;
    while (os::read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
      for (int i = 0; i < 100'000; ++i) asm volatile("");  // Reading that clock is the kernel's time.
    }
    std::vector<Record> records;
    source->drain(records);
    return std::ranges::count_if(records,
                                 [](const Record& record) { return std::holds_alternative<Sample>(record); });
  };
  source->start();
  CHECK(samples_of_some_work() == 0);
  source->select_group(1);
  std::ptrdiff_t samples = 0;
  for (int round = 0; round < 100 && samples < 30; ++round) samples += samples_of_some_work();
  CHECK(samples >= 30);
  source->select_group(0);
  samples_of_some_work();
  CHECK(samples_of_some_work() == 0);
}

TEST_CASE("the module's sections give the same") {
  const pmcs_sample raw{.header = {sizeof raw + 32 + 32, PMCS_RECORD_SAMPLE, sizeof raw}, .pc = 0x401000};
  std::vector<std::byte> ring =
      packed(raw, pmcs_section{32, PMCS_SECTION_BRANCHES}, pmcs_branch{1, 2, PMCS_BRANCH_MISPREDICTED},
             pmcs_load{{32, PMCS_SECTION_LOAD}, 0xbeef, kFromMemory, 230});
  ring.resize(256);
  std::vector<Record> records;
  KmodDecoder(1).decode(ring, 0, raw.header.size, records);
  CHECK(std::get<Sample>(records.at(0)).operations ==
        Operations{{Outcome::mispredicted, 1, 2}, {Outcome::memory, 0x401000, 0xbeef, 230}});
}

TEST_CASE("levels are read from the older bits and from the newer numbers") {
  const auto level = [](std::uint64_t source) { return load_from(1, 2, source, 0).value().outcome; };
  CHECK(level(kHit | PERF_MEM_S(LVL, L1)) == Outcome::l1);
  CHECK(level(kHit | PERF_MEM_S(LVL, LFB) | PERF_MEM_S(LVLNUM, LFB)) == Outcome::fill_buffer);
  CHECK(level(kHit | PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVLNUM, NA)) == Outcome::l2);
  CHECK(level(kHit | PERF_MEM_S(LVLNUM, L3)) == Outcome::l3);
  CHECK(level(kHit | PERF_MEM_S(LVLNUM, L4)) == Outcome::other_cache);
  CHECK(level(kHit | PERF_MEM_S(LVL, REM_CCE1)) == Outcome::remote_cache);
  CHECK(level(kHit | PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE)) == Outcome::remote_memory);
  CHECK(level(kHit | PERF_MEM_S(LVL, UNC)) == Outcome::uncached);
  CHECK(level(kLoad | PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVLNUM, L3)) ==
        Outcome::l1_miss);
  CHECK(level(kLoad | PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA)) == Outcome::load);
  CHECK_FALSE(load_from(1, 2, PERF_MEM_S(OP, STORE) | PERF_MEM_S(LVL, L1), 0));
}

TEST_CASE("branches share their sample's weight exactly, and kernel data keeps its address to itself") {
  std::mt19937_64 random(10);  // NOLINT(cert-msc*)
  aggregate::Aggregator aggregator(false);
  const auto task = std::make_shared<const Task>();
  std::array<std::uint64_t, 3> expected{};  // Branch records, weight and latency.
  for (int i = 0; i < 500; ++i) {
    Sample sample{.weight = random() % 100'000, .operations = Operations(1 + random() % 32)};
    expected[0] += sample.operations.size();
    expected[1] += sample.weight;
    sample.operations.push_back(
        {Outcome::l2, kKernelText, kKernelText + i, static_cast<std::uint32_t>(random() % 50)});
    expected[2] += sample.operations.back().latency;
    std::vector<aggregate::OperationLocations> locations(sample.operations.size());
    for (auto& [from, to] : locations)
      std::tie(from.offset, to.offset) = std::pair(random() % 5, random() % 5);
    aggregator.add_operations(sample, task, locations);
  }
  std::array<std::uint64_t, 3> found{};
  const Tally tally = aggregator.take();
  for (const Operation& operation : tally.window.operations) {
    const bool branch = is_branch(operation.outcome);
    REQUIRE(operation.data == 0);
    REQUIRE(operation.count.key.mode == (branch ? Mode::user : Mode::kernel));
    found[0] += branch ? operation.count.samples : 0;
    found[1] += branch ? operation.count.total : 0;
    found[2] += operation.latency;
  }
  CHECK(found == expected);
}

}  // namespace pmc::source
