// SPDX-License-Identifier: GPL-2.0-or-later
// large_host STORE CPUS PROCESSES STACKS SECONDS: replays a generated stream of busy CPUs at 1 kHz
// through the sampler's own ordering, counting, naming and storing, and prints how many samples that
// was. Each process maps this program's file. With STACKS 0, samples have none.
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <iostream>
#include <random>

#include "base/os/clock.h"
#include "collect/sampler/window_builder.h"
#include "store/local/writer.h"

namespace pmc {
namespace {

constexpr std::uint32_t kFirstPid = 5'000'000;  // Above any real one.
constexpr std::uint64_t kBase = 0x5500'0000'0000;
constexpr std::uint32_t kFramesInAStack = 20;
constexpr std::uint32_t kHotAddresses = 20'000;
constexpr Nanos kGeneratedRound = 50 * kMillisecond;

struct Host {
  std::uint32_t cpus;
  std::uint32_t processes;
  std::uint32_t stacks;
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::uint64_t code_bytes = std::filesystem::file_size(program) / 2;
  std::minstd_rand random{1};  // NOLINT(cert-msc*)

  [[nodiscard]] std::uint64_t address(std::uint64_t seed) const {
    return kBase + mix(seed % kHotAddresses, 1) % code_bytes;
  }

  void start_processes(Nanos time, std::vector<Record>& records) const {
    struct stat file {};
    stat(program.c_str(), &file);
    for (std::uint32_t pid = kFirstPid; pid < kFirstPid + processes; ++pid) {
      records.emplace_back(Rename{time, pid, pid, true, "worker-" + std::to_string(pid % 100)});
      records.emplace_back(Mapping{.time = time,
                                   .pid = pid,
                                   .tid = pid,
                                   .start = kBase,
                                   .length = code_bytes,
                                   .device_major = major(file.st_dev),
                                   .device_minor = minor(file.st_dev),
                                   .inode = file.st_ino,
                                   .path = program});
    }
  }

  /// Stacks form a tree with four branches at each of their inner levels.
  [[nodiscard]] std::shared_ptr<SampledStack> stack(std::uint64_t number) const {
    auto result = std::make_shared<SampledStack>();
    for (std::uint32_t level = 0; level < kFramesInAStack; ++level, number /= 4) {
      result->user.push_back(address(mix(number, level)));
    }
    return result;
  }

  /// Each CPU runs one process for a round.
  void run_round(Nanos from, std::vector<Record>& records) {
    for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
      const std::uint32_t pid = kFirstPid + random() % processes;
      for (Nanos time = from + cpu + 1; time < from + kGeneratedRound; time += kMillisecond) {
        Sample sample{.time = time,
                      .pc = address(random()),
                      .weight = 1'500'000 + random() % 3'000'000,
                      .pid = pid,
                      .tid = pid,
                      .cpu = cpu,
                      .context = Context::task};
        if (stacks > 0) sample.pc = (sample.stack = stack(random() % stacks))->user.front();
        records.emplace_back(std::move(sample));
      }
    }
  }
};

std::uint64_t replay(const std::string& dir, Host& host, Nanos duration) {
  using collect::SamplerAction;
  store::Writer writer(dir, store::Limits::none());
  writer.begin_run({.started = os::wall_now(), .source = "kmod", .backend = "msr"});
  collect::Attribution attribution({});
  collect::StackWalker walker(attribution, kFramesInAStack, {});
  bool cut = false;
  const auto store = [&](Tally tally) {
    attribution.name(tally);
    writer.append(tally.window);
  };
  const SamplerAction start{.time = os::monotonic_now(), .wall = os::wall_now()};
  collect::WindowBuilder counter({attribution, walker, store, [&] { cut = true; }, [] {}},
                                 {{.name = "cycles"}}, start, false);

  for (Nanos elapsed = 0; elapsed < duration; elapsed += kGeneratedRound) {
    const Nanos end = elapsed + kGeneratedRound;
    collect::Batch batch{.complete = end < duration ? start.time + elapsed : INT64_MAX};
    if (elapsed == 0) host.start_processes(start.time, batch.records);
    host.run_round(start.time + elapsed, batch.records);
    if (std::exchange(cut, false) || end % (10 * kSecond) == 0 || end >= duration) {
      batch.actions.push_back({end < duration ? SamplerAction::Kind::cut : SamplerAction::Kind::stop,
                               start.time + end, start.wall + end});
    }
    counter.count(std::move(batch));
  }
  writer.end_run();
  return counter.totals().samples;
}

}  // namespace
}  // namespace pmc

int main(int argc, char** argv) try {
  if (argc != 6) return 2;
  const auto number = [argv](int index) { return static_cast<std::uint32_t>(std::stoul(argv[index])); };
  pmc::Host host{number(2), number(3), number(4)};
  std::cout << pmc::replay(argv[1], host, number(5) * pmc::kSecond) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
