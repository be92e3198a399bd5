// SPDX-License-Identifier: GPL-2.0-or-later
// Writes what a busy 64-CPU host would, at 1 kHz with jittered weights and whole stacks, through the real
// writer: 200 containers, 500 modules, 100,000 functions and 4 million stacks, each with a long tail.
//
// busy_host DIR FROM SECONDS WINDOWS GENERATION KEEP_WINDOWS KEEP_MINUTES BUILDS_MIB
// writes WINDOWS windows of SECONDS from the epoch time FROM, then rolls up and prunes as of two
// hours later, with room left for that much of kept builds. Each GENERATION replaces a quarter of the
// containers, and a tenth of the builds. It prints the CPU seconds of the writing, of the maintenance, and of
// the longest step of that, and then its peak memory in bytes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <random>
#include <span>

#include "base/os/file.h"
#include "base/os/heap.h"
#include "store/local/writer.h"

namespace {

using namespace pmc;

constexpr std::uint32_t kCpus = 64;
constexpr std::uint32_t kContainers = 200;
constexpr std::uint32_t kThreadsEach = 8;
constexpr std::uint32_t kModules = 500;
constexpr std::uint32_t kSharedModules = 8;
constexpr std::uint32_t kFunctionsEach = 200;
constexpr std::uint32_t kCallsEach = 16;
constexpr std::uint32_t kStacksEach = 20'000;
constexpr std::uint32_t kLeastDepth = 10;
constexpr std::uint32_t kMostDepth = 40;
constexpr std::uint64_t kPeriod = 3'000'000;
/// A window of over a second is drawn from as many points as a second has, which stand for many samples each.
constexpr std::uint64_t kDraws = kCpus * std::uint64_t{1000};

/// Zipf's law: for random `bits`, the Nth comes in proportion to 1 / N.
std::uint32_t long_tailed(std::uint64_t bits, std::uint32_t limit) {
  const double uniform = std::ldexp(static_cast<double>(mix(bits, 1) >> 11U), -53);
  return std::min(limit, static_cast<std::uint32_t>(std::pow(limit + 1, uniform))) - 1;
}

/// A container's call graph. Each function has a few calls, and each of those one callee.
class CallGraph {
 public:
  /// A function, and the number of the call in it that leads to the next.
  struct Call {
    std::uint32_t function = 0;
    std::uint32_t number = 0;
  };

  explicit CallGraph(std::uint32_t container) : container_(container) {}

  /// Outermost first. Each stack branches off a commoner one, and has about five frames of its own, as the
  /// stacks of a compiler have.
  [[nodiscard]] std::vector<Call> stack(std::uint32_t rank) const {
    std::uint64_t bits = mix(mix(1, container_), rank);
    const auto next_bits = [&] { return bits = mix(bits, 2); };
    std::vector<Call> calls{{function(container_)}};
    std::size_t depth = kLeastDepth + next_bits() % (kMostDepth - kLeastDepth + 1);
    if (rank > 0) {
      calls = stack(next_bits() % rank);
      calls.resize(
          std::min<std::size_t>(kMostDepth - 1, calls.size() - long_tailed(next_bits(), calls.size())));
      depth = std::clamp<std::size_t>(calls.size() + 1 + next_bits() % 9, kLeastDepth, kMostDepth);
    }
    while (calls.size() < depth) {
      Call& last = calls.back();
      last.number = long_tailed(next_bits(), kCallsEach);
      calls.push_back({function(mix(mix(container_, last.function), last.number))});
    }
    return calls;
  }

 private:
  [[nodiscard]] std::uint32_t function(std::uint64_t bits) const {
    const std::uint32_t own =
        kSharedModules + (container_ * 5 + long_tailed(mix(bits, 3), 5)) % (kModules - kSharedModules);
    const std::uint32_t module = mix(bits, 4) % 2 == 0 ? long_tailed(mix(bits, 5), kSharedModules) : own;
    return module * kFunctionsEach + long_tailed(mix(bits, 6), kFunctionsEach);
  }

  std::uint32_t container_;
};

class Host {
 public:
  Host(std::uint32_t generation, WallTime seed) : random_(seed) {
    for (std::uint32_t module = 0; module < kModules; ++module)
      add_module(module, (generation + module) / 10);
    for (std::uint32_t container = 0; container < kContainers; ++container) {
      const std::string name =
          fmt::format("service-{}-{:08x}", container, (generation + container) / 4 * 0x9E3779B1U);
      for (std::uint32_t thread = 0; thread < kThreadsEach; ++thread) {
        window_.tasks.push_back({1000 + container * 20, 1000 + container * 20 + thread,
                                 fmt::format("server{}", container % 60), fmt::format("worker-{}", thread),
                                 "/kubepods.slice/kubepods-burstable.slice/cri-containerd-" + name + ".scope",
                                 name});
      }
    }
  }

  /// It lasts until the next call.
  const Window& window(WallTime from, Nanos duration) {
    window_.from = from;
    window_.duration = duration;
    window_.events = {{{.name = "cycles", .meaning = "core cycles", .frequency = 1000}, duration}};
    window_.counts.clear();
    window_.stacks.clear();
    window_.frames.clear();
    window_.cpu_times.clear();
    call_frames_.assign(window_.functions.size() * kCallsEach, 0);
    for (std::uint64_t draw = 0; draw < kDraws; ++draw) add_count(duration / kSecond);
    for (std::uint32_t cpu = 0; cpu < kCpus; ++cpu) {
      const auto kernel = static_cast<Nanos>(below(duration / kSecond * 20)) * 10 * kMillisecond;
      window_.cpu_times.push_back({cpu, duration - kernel, kernel, 0});
    }
    return window_;
  }

 private:
  std::uint32_t below(std::uint64_t limit) { return static_cast<std::uint32_t>(random_() % limit); }

  void add_module(std::uint32_t module, std::uint32_t build) {
    const std::string name = fmt::format("libpart{}.so.1", module);
    window_.modules.push_back(
        {ModuleKind::file, fmt::format("build-id:{:020x}{:020x}", module, build), name, "/usr/lib/" + name});
    for (std::uint64_t function = 0; function < kFunctionsEach; ++function) {
      window_.functions.push_back(
          {module, function * 1024, 1024,
           fmt::format("part{}::Component{}::handle_request_{}(Request const&, Reply*)", module,
                       function / 10, function)});
    }
  }

  std::uint32_t add_frame(std::uint32_t function, std::uint64_t offset) {
    window_.frames.push_back({function, window_.functions[function].start + offset});
    return static_cast<std::uint32_t>(window_.frames.size() - 1);
  }

  std::uint32_t frame_of(CallGraph::Call call) {
    std::uint32_t& known = call_frames_[call.function * kCallsEach + call.number];
    if (known == 0) known = 1 + add_frame(call.function, call.number * std::uint64_t{61});
    return known - 1;
  }

  void add_count(std::uint64_t scale) {
    const std::uint32_t container = long_tailed(random_(), kContainers);
    const auto calls = CallGraph(container).stack(long_tailed(random_(), kStacksEach));
    std::vector<std::uint32_t>& callers = window_.stacks.emplace_back().frames;
    callers.reserve(calls.size() - 1);
    for (auto call = calls.rbegin() + 1; call != calls.rend(); ++call) callers.push_back(frame_of(*call));
    const std::uint32_t function = calls.back().function;
    const std::uint32_t task = container * kThreadsEach + below(kThreadsEach);
    const CountKey key{.task = task,
                       .frame = add_frame(function, std::uint64_t{long_tailed(random_(), 128)} * 7),
                       .stack = static_cast<std::uint32_t>(window_.stacks.size() - 1),
                       .cpu = (task + long_tailed(random_(), 4) * 16) % kCpus,
                       .mode = function < kFunctionsEach ? Mode::kernel : Mode::user,
                       .context = Context::task};
    const std::uint64_t samples = 1 + below(2 * scale - 1);
    window_.counts.push_back({key, samples, samples * (kPeriod / 2 + below(kPeriod)) + below(samples)});
  }

  std::mt19937_64 random_;
  Window window_;
  std::vector<std::uint32_t> call_frames_;  ///< By function and call: its frame, from 1.
};

double cpu_seconds_of(const auto& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

int main(int argc, char** argv) {
  const std::span<char*> words(argv, argc);
  if (words.size() != 9) return 2;
  os::keep_heap_small();
  const WallTime from = std::stoll(words[2]) * kSecond;
  const Nanos length = std::stoll(words[3]) * kSecond;
  store::Writer writer(
      words[1],
      {.keep_windows = std::stoll(words[6]) * kSecond, .keep_minutes = std::stoll(words[7]) * kSecond}, 0);
  writer.leave_room_for_builds(std::stoull(words[8]) << 20U);
  double writing = 0;
  if (const std::int64_t windows = std::stoll(words[4]); windows > 0) {
    Host host(std::stoul(words[5]), from);
    writer.begin_run({.started = from, .host = "busy", .source = "generated", .backend = "none"});
    for (std::int64_t index = 0; index < windows; ++index) {
      const Window& window = host.window(from + index * length, length);
      writing += cpu_seconds_of([&] { writer.append(window); });
    }
    writer.end_run();
  }
  double maintaining = 0;
  double longest = 0;
  for (bool more = true; more;) {
    const double step = cpu_seconds_of([&] { more = writer.maintain(2 * kHour); });
    maintaining += step;
    longest = std::max(longest, step);
  }
  const std::string status = os::read_file("/proc/self/status").value_or("");
  fmt::print("{} {} {} {}\n", writing, maintaining, longest,
             std::stoull(status.substr(status.find("VmHWM:") + 6)) * 1024);
  fmt::print(stderr, "{}", writer.health().problem);
  return writer.health().problem.empty() ? 0 : 1;
}
