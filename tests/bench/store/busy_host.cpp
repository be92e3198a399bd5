// SPDX-License-Identifier: GPL-2.0-or-later
// Writes what a busy 64-CPU host would, at 1 kHz with jittered weights, through the real writer:
// 200 containers, 500 modules and 100,000 functions with a long tail.
//
// busy_host DIR FROM SECONDS WINDOWS GENERATION KEEP_WINDOWS KEEP_MINUTES
// writes WINDOWS windows of SECONDS from the epoch time FROM, then rolls up and prunes as of two
// hours later. Each GENERATION replaces a quarter of the containers, and a tenth of the builds.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

#include "store/local/writer.h"

namespace {

using namespace pmc;

constexpr std::uint32_t kCpus = 64;
constexpr std::uint32_t kContainers = 200;
constexpr std::uint32_t kThreadsEach = 8;
constexpr std::uint32_t kModules = 500;
constexpr std::uint32_t kSharedModules = 8;
constexpr std::uint32_t kFunctionsEach = 200;
constexpr std::uint64_t kPeriod = 3'000'000;
/// A window longer than a usual one is drawn from this many points, which stand for many samples each.
constexpr std::uint64_t kDrawsWhenLong = 150'000;

class Host {
 public:
  Host(std::uint32_t generation, WallTime seed) : random_(seed) {
    for (std::uint32_t module = 0; module < kModules; ++module)
      add_module(module, (generation + module) / 10);
    for (std::uint32_t container = 0; container < kContainers; ++container) {
      const std::string name =
          fmt::format("service-{}-{:08x}", container, (generation + container) / 4 * 0x9E3779B1U);
      for (std::uint32_t thread = 0; thread < kThreadsEach; ++thread) {
        names_.tasks.push_back({1000 + container * 20, 1000 + container * 20 + thread,
                                fmt::format("server{}", container % 60), fmt::format("worker-{}", thread),
                                "/kubepods.slice/kubepods-burstable.slice/cri-containerd-" + name + ".scope",
                                name});
      }
    }
  }

  Window window(WallTime from, Nanos duration) {
    Window window = names_;
    window.from = from;
    window.duration = duration;
    window.events = {{{.name = "cycles", .meaning = "core cycles", .frequency = 1000}, duration}};
    const std::uint64_t samples = kCpus * static_cast<std::uint64_t>(duration / kMillisecond);
    const std::uint64_t draws = duration > 10 * kSecond ? kDrawsWhenLong : samples;
    for (std::uint64_t draw = 0; draw < draws; ++draw) add_count(window, samples / draws);
    for (std::uint32_t cpu = 0; cpu < kCpus; ++cpu) {
      const auto kernel = static_cast<Nanos>(below(duration / kSecond * 20)) * 10 * kMillisecond;
      window.cpu_times.push_back({cpu, duration - kernel, kernel, 0});
    }
    return window;
  }

 private:
  std::uint32_t below(std::uint64_t limit) { return static_cast<std::uint32_t>(random_() % limit); }

  /// Zipf's law: the Nth is drawn in proportion to 1 / N.
  std::uint32_t long_tailed(std::uint32_t limit) {
    return std::min(limit, static_cast<std::uint32_t>(std::pow(limit + 1, uniform_(random_)))) - 1;
  }

  void add_module(std::uint32_t module, std::uint32_t build) {
    const std::string name = fmt::format("libpart{}.so.1", module);
    names_.modules.push_back(
        {ModuleKind::file, fmt::format("build-id:{:020x}{:020x}", module, build), name, "/usr/lib/" + name});
    for (std::uint64_t function = 0; function < kFunctionsEach; ++function) {
      names_.functions.push_back(
          {module, function * 1024, 1024,
           fmt::format("part{}::Component{}::handle_request_{}(Request const&, Reply*)", module,
                       function / 10, function)});
    }
  }

  void add_count(Window& window, std::uint64_t scale) {
    const std::uint32_t container = long_tailed(kContainers);
    const std::uint32_t own = kSharedModules + (container * 5 + long_tailed(5)) % (kModules - kSharedModules);
    const std::uint32_t module = below(2) == 0 ? long_tailed(kSharedModules) : own;
    const std::uint32_t function = module * kFunctionsEach + long_tailed(kFunctionsEach);
    window.frames.push_back(
        {function, window.functions[function].start + std::uint64_t{long_tailed(128)} * 7});
    const std::uint32_t task = container * kThreadsEach + below(kThreadsEach);
    const CountKey key{.task = task,
                       .frame = static_cast<std::uint32_t>(window.frames.size() - 1),
                       .cpu = (task + long_tailed(4) * 16) % kCpus,
                       .mode = module == 0 ? Mode::kernel : Mode::user,
                       .context = Context::task};
    const std::uint64_t samples = 1 + below(2 * scale - 1);
    window.counts.push_back({key, samples, samples * (kPeriod / 2 + below(kPeriod)) + below(samples)});
  }

  std::mt19937_64 random_;
  std::uniform_real_distribution<double> uniform_;
  Window names_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::span<char*> words(argv, argc);
  if (words.size() != 8) return 2;
  const WallTime from = std::stoll(words[2]) * kSecond;
  const Nanos length = std::stoll(words[3]) * kSecond;
  Host host(std::stoul(words[5]), from);
  store::Writer writer(
      words[1],
      {.keep_windows = std::stoll(words[6]) * kSecond, .keep_minutes = std::stoll(words[7]) * kSecond}, 0);
  writer.begin_run({.started = from, .host = "busy", .source = "generated", .backend = "none"});
  for (std::int64_t index = 0; index < std::stoll(words[4]); ++index) {
    writer.append(host.window(from + index * length, length));
  }
  writer.end_run();
  while (writer.maintain(2 * kHour)) {
  }
  fmt::print(stderr, "{}", writer.health().problem);
  return writer.health().problem.empty() ? 0 : 1;
}
