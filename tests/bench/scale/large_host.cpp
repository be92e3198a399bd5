// SPDX-License-Identifier: GPL-2.0-or-later
// large_host STORE CPUS PROCESSES none|walked|copied STACKS HZ SECONDS: gives a real sampler the module's
// rings of so many busy CPUs, in real time, and prints what became of the samples as JSON. Every process has
// this program's mappings, and the stacks are its own.
#include <pmcsample/stacks.h>
#include <pmcsample/unwind_table.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <iostream>
#include <random>

#include "base/os/clock.h"
#include "collect/process/maps_file.h"
#include "collect/sampler/sampler.h"
#include "collect/source/kmod_decode.h"
#include "collect/source/ring_turns.h"
#include "own_stacks.h"
#include "store/local/writer.h"

namespace pmc {
namespace {

constexpr std::uint32_t kFirstPid = 5'000'000;  // Above any real one.
/// Those of a large host.
constexpr std::size_t kRingBytes = 2U << 20U;
constexpr Nanos kTimeSlice = 10 * kMillisecond;

void append(std::string& record, const auto& part) {
  record.append(reinterpret_cast<const char*>(&part), sizeof part);
}

/// As the module writes it, but for the fields that differ between samples.
std::string record_of(const OwnStack& stack, const std::string& kind) {
  std::string sections;
  if (kind == "walked") {
    const auto count = static_cast<std::uint16_t>(stack.frames.size());
    append(sections, pmcs_user_frames{
                         .header = {.size = static_cast<std::uint32_t>(sizeof(pmcs_user_frames)) + 8U * count,
                                    .type = PMCS_SECTION_USER_FRAMES},
                         .count = count});
    for (const std::uint64_t frame : stack.frames) append(sections, frame);
  } else if (kind == "copied") {
    append(sections,
           pmcs_user_slice{{.size = static_cast<std::uint32_t>(sizeof(pmcs_user_slice) + stack.bytes.size()),
                            .type = PMCS_SECTION_USER_SLICE},
                           stack.registers});
    sections += stack.bytes;
  }
  std::string record;
  append(record, pmcs_sample{.header = {static_cast<std::uint32_t>(sizeof(pmcs_sample) + sections.size()),
                                        PMCS_RECORD_SAMPLE, sizeof(pmcs_sample)},
                             .pc = stack.frames.front()});
  return record + sections;
}

struct Host {
  std::uint32_t cpus;
  std::uint32_t processes;
  Nanos period;
  std::vector<std::string> records;
};

/// A ring's records are made as it is drained, so that the CPUs need not exist. It loses what would not have
/// fitted since the last drain.
class GeneratedRings final : public source::Source {
 public:
  explicit GeneratedRings(Host host) : host_(std::move(host)) {}

  void wake(os::Poller& poller) override {
    const Nanos quarter = capacity() / 4 * host_.period;
    const timespec every{quarter / kSecond, quarter % kSecond};
    const itimerspec times{every, every};
    timerfd_settime(timer_.get(), 0, &times, nullptr);
    poller.watch(timer_.get(), [this] {
      std::uint64_t ticks = 0;
      std::ignore = read(timer_.get(), &ticks, sizeof ticks);
    });
  }
  // Files are read at the first samples. A service has had them for long.
  void start() override { full_rate_from_ = (until_ = os::monotonic_now()) + kWarmUp; }
  void select_group(std::uint32_t /*group*/) override {}
  void stop() override {}
  void report_counters(Nanos /*time*/, std::vector<Record>& /*records*/) override {}

  void drain(std::vector<Record>& records) override {
    if (!turns_.is_midway()) {
      until_ += due_ * host_.period;
      due_ = (os::monotonic_now() - until_) / host_.period;
      if (started_ < host_.processes) start_processes(records);
    }
    const Nanos kept = std::min(due_, capacity());
    turns_.take(until_ < full_rate_from_ ? 1 : host_.cpus, [&](std::uint32_t cpu) {
      for (Nanos number = 0; number < kept; ++number)
        write_sample(cpu, until_ + number * host_.period + cpu, records);
      if (kept < due_)
        records.emplace_back(Loss{until_, 0, LossReason::ring_full, static_cast<std::uint64_t>(due_ - kept)});
      return kept * host_.records.front().size();
    });
  }
  [[nodiscard]] bool is_midway() const override { return turns_.is_midway(); }

  static constexpr Nanos kWarmUp = 2 * kSecond;

 private:
  [[nodiscard]] Nanos capacity() const {
    return static_cast<Nanos>(kRingBytes / host_.records.front().size());
  }

  /// They are forked from the first, a few hundred in a round.
  void start_processes(std::vector<Record>& records) {
    if (started_ == 0) {
      records.emplace_back(Rename{until_, kFirstPid, kFirstPid, true, "worker"});
      process::MapsFile maps(getpid());
      while (auto mappings = maps.read()) {
        for (Mapping& mapping : *mappings) {
          mapping.time = until_;
          mapping.pid = mapping.tid = kFirstPid;
          records.emplace_back(std::move(mapping));
        }
      }
      started_ = 1;
    }
    for (const std::uint32_t end = std::min(started_ + 250, host_.processes); started_ < end; ++started_)
      records.emplace_back(Fork{until_, kFirstPid + started_, kFirstPid + started_, kFirstPid, kFirstPid});
  }

  void write_sample(std::uint32_t cpu, Nanos time, std::vector<Record>& records) {
    const std::string& record = host_.records[random_() % host_.records.size()];
    pmcs_sample sample = ByteCursor(record).take<pmcs_sample>();
    sample.time = time + 1;
    sample.weight = 1'500'000 + random_() % 3'000'000;
    sample.pid = sample.tid = kFirstPid + mix(cpu, time / kTimeSlice) % started_;
    sample.cpu = cpu;
    std::memcpy(ring_.data(), record.data(), record.size());
    std::memcpy(ring_.data(), &sample, sizeof sample);
    decoder_.decode(ring_, 0, record.size(), records);
  }

  Host host_;
  os::Fd timer_{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK)};
  std::vector<std::byte> ring_{PMCS_MIN_RING_BYTES};
  source::KmodDecoder decoder_{1};
  std::minstd_rand random_{1};  // NOLINT(cert-msc*)
  std::uint32_t started_ = 0;
  source::RingTurns turns_;
  Nanos until_ = 0;  ///< The rings are empty up to here, but for the pass that has been begun last,
  Nanos due_ = 0;    ///< which finds so many samples due in each.
  Nanos full_rate_from_ = 0;
};

long peak_kibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

void replay(const std::string& dir, Host host, bool stacks, Nanos duration) {
  const long own_memory = peak_kibibytes();
  store::Writer writer(dir, store::Limits::none());
  collect::Choice choice{.source = std::make_unique<GeneratedRings>(std::move(host)),
                         .plan = {.events = {{.name = "cycles"}}},
                         .scope = {.pids = {static_cast<std::uint32_t>(getpid())}},
                         .run = {.started = os::wall_now(), .source = "kmod", .backend = "msr"}};
  writer.begin_run(choice.run);
  using Mode = source::StackSettings::Mode;
  const collect::Options options{.stacks = {.mode = stacks ? Mode::unwind : Mode::none},
                                 .grace = collect::kLiveGrace};
  Nanos writing = 0;
  collect::Sampler sampler(std::move(choice), options, [&](Tally& tally) {
    writer.append(tally.window);
    writing = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
  });
  std::this_thread::sleep_for(std::chrono::nanoseconds(GeneratedRings::kWarmUp));
  const Nanos before = os::read_clock(CLOCK_PROCESS_CPUTIME_ID);
  std::this_thread::sleep_for(std::chrono::nanoseconds(duration));
  sampler.stop();
  writer.end_run();
  const collect::Totals totals = sampler.totals();
  std::cout << R"({"samples": )" << totals.samples << R"(, "lost": )" << totals.all_lost() << R"(, "whole": )"
            << totals.stacks.whole << R"(, "threads": )" << totals.stacks.most_threads << R"(, "cpu_ns": )"
            << os::read_clock(CLOCK_PROCESS_CPUTIME_ID) - before << R"(, "writing_ns": )" << writing
            << R"(, "peak_kib": )" << peak_kibibytes() - own_memory << "}\n";
}

}  // namespace
}  // namespace pmc

int main(int argc, char** argv) try {
  if (argc != 8) return 2;
  const auto number = [argv](int index) { return static_cast<std::uint32_t>(std::stoul(argv[index])); };
  const std::string kind = argv[4];
  pmc::Host host{number(2), number(3), pmc::kSecond / number(6)};
  for (std::uint32_t stack = 0; stack < number(5); ++stack)
    host.records.push_back(pmc::record_of(pmc::own_stack(stack), kind));
  pmc::replay(argv[1], std::move(host), kind != "none", number(7) * pmc::kSecond);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
