// SPDX-License-Identifier: GPL-2.0-or-later
// Real processes and maps, with made-up samples and small budgets.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "collect/naming/jit_images.h"
#include "collect/naming/late_names.h"
#include "collect/process/snapshot.h"
#include "unit/catch.h"
#include "unit/jit/jitdump.h"

namespace pmc::collect {
namespace {

using Labels = std::vector<std::string>;
constexpr std::uint64_t kBase = 0x10000;
/// A sample is this far in the future, since a file's time is only as fine as a clock tick.
constexpr Nanos kSampleLead = 50 * kMillisecond;

std::uint64_t address_of(std::uint64_t function) {
  return kBase + 0x10 * function + 1;
}

/// A process that does nothing, but for an exec when it is asked. The test writes its map.
struct Sleeper : NonCopyable {
  explicit Sleeper(bool with_dump = false) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    pid = fork();
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      std::array<char, 4096> order{};
      while (read(ends[1], order.data(), order.size()) > 1) {
        if (mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(order.data(), O_RDONLY), 0) ==
                MAP_FAILED ||
            write(ends[1], "", 1) != 1)
          _exit(1);
      }
      execl("/bin/sleep", "sleep", "600", nullptr);
      _exit(1);
    }
    close(ends[1]);
    orders.reset(ends[0]);
    path = fmt::format("/tmp/perf-{}.map", pid);
    std::filesystem::remove(path);
    if (!with_dump) return;
    dump = fmt::format("/tmp/jit-{}.dump", pid);
    std::ofstream(dump) << dump_header() << dump_load(kBase, "dumped", 1);
    order(dump);
  }
  ~Sleeper() {
    end();
    unlink(path.c_str());
    unlink(dump.c_str());
  }

  /// Returns when it has mapped this file, or with none, when it has begun another program.
  void order(const std::string& file) const {
    char answer = 0;
    REQUIRE(write(orders.get(), file.c_str(), file.size() + 1) > 0);
    REQUIRE(read(orders.get(), &answer, 1) >= 0);
  }
  void end() {
    if (!orders) return;
    kill(static_cast<pid_t>(pid), SIGKILL);
    waitpid(static_cast<pid_t>(pid), nullptr, 0);
    orders.reset();
  }
  /// Functions called PREFIX0, PREFIX1 and so on.
  void announce(const std::string& prefix, std::uint64_t count,
                std::ios::openmode mode = std::ios::app) const {
    std::ofstream map(path, mode);
    for (std::uint64_t i = 0; i < count; ++i)
      map << fmt::format("{:x} 10 {}{}\n", kBase + 0x10 * i, prefix, i);
  }

  std::uint32_t pid = 0;
  os::Fd orders;
  std::string path;
  std::string dump;
};

struct Sampling {
  explicit Sampling(const JitLimits& limits = {})
      : images(std::make_shared<code::Symbolizer>(std::vector<std::string>()), limits) {}

  void watch(const Sleeper& process) {
    images.watch({.time = os::monotonic_now(), .pid = process.pid, .start = kBase, .length = 1 << 24});
  }
  void sample(const Sleeper& process, std::uint64_t function) {
    const Nanos time = os::monotonic_now() + kSampleLead;
    samples.push_back({images.image_at(process.pid, 0, time), address_of(function)});
  }
  /// Ends the window, and returns the name of each of its samples.
  Labels names(Nanos limit = kMinute, bool last = true) {
    window = {};
    FrameWriter writer(window, late);
    Labels labels;
    std::map<std::shared_ptr<Image>, std::vector<std::uint64_t>> offsets;
    for (const CodeLocation& sample : samples) offsets[sample.image].push_back(sample.offset);
    for (const auto& [image, addresses] : offsets) image->prepare(addresses);
    images.wait({os::monotonic_now() + limit, last});
    images.collect(writer, window.late_names);
    std::map<std::shared_ptr<Image>, std::deque<Frame>> frames;
    for (const auto& [image, addresses] : offsets) {
      for (const Frame& frame : image->name(addresses, writer)) frames[image].push_back(frame);
    }
    for (const CodeLocation& sample : std::exchange(samples, {})) {
      labels.push_back(window.functions.at(frames[sample.image].front().function).name);
      frames[sample.image].pop_front();
    }
    return labels;
  }

  JitImages images;
  LateNames late;
  std::vector<CodeLocation> samples;
  Window window;
};

/// Lets the clock pass the times of all samples so far.
void outlast_samples() {
  std::this_thread::sleep_for(std::chrono::nanoseconds(2 * kSampleLead));
}

/// How many of these processes' maps the test has open.
std::size_t open_maps(const std::deque<Sleeper>& processes) {
  std::size_t count = 0;
  for (const std::string& fd : os::list_folder("/proc/self/fd")) {
    std::error_code gone;
    const std::string target = std::filesystem::read_symlink("/proc/self/fd/" + fd, gone);
    count += std::ranges::count_if(processes, [&](const Sleeper& each) { return each.path == target; });
  }
  return count;
}

template <typename Condition>
void supervise_until(JitImages& images, const Condition& condition) {
  const Nanos deadline = os::monotonic_now() + kMinute;
  while (!condition()) {
    REQUIRE(os::monotonic_now() < deadline);
    images.supervise(0);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

TEST_CASE("a map that was never read names its code after it and its process are gone") {
  std::deque<Sleeper> processes(1);
  Sleeper& brief = processes[0];
  brief.announce("brief", 3);
  Sampling sampling;
  sampling.watch(brief);
  supervise_until(sampling.images, [&] { return open_maps(processes) == 1; });
  usleep(kSampleLead / 1000);
  const Nanos while_alive = os::monotonic_now();
  std::filesystem::remove(brief.path);
  brief.end();
  sampling.samples.push_back({sampling.images.image_at(brief.pid, 0, while_alive), address_of(2)});
  CHECK(sampling.names() == Labels{"brief2"});
}

TEST_CASE("maps that are larger than the memory for them are named, and so is a newcomer") {
  std::deque<Sleeper> hogs(3);
  for (const Sleeper& hog : hogs) hog.announce("hog", 20000);
  Sampling sampling({.memory = 200'000});
  for (std::uint64_t round = 0; round < 2; ++round) {
    Labels expected;
    for (const Sleeper& hog : hogs) {
      for (std::uint64_t function = round; function < 20000; function += 1999) {
        sampling.sample(hog, function);
        expected.push_back(fmt::format("hog{}", function));
      }
    }
    const Sleeper newcomer;
    newcomer.announce("new", 100);
    sampling.sample(newcomer, 0);
    expected.emplace_back("new0");
    CHECK(sampling.names() == expected);
  }
}

TEST_CASE("beyond the bound on descriptors old runtimes give theirs up, and are named again when sampled") {
  const Sleeper dumper(true);
  Sampling sampling({.descriptors = 16});
  for (const Mapping& mapping : process::take_snapshot(dumper.pid).mappings) {
    if (mapping.path == dumper.dump) sampling.images.watch(mapping);
  }
  std::deque<Sleeper> processes(40);
  for (const Sleeper& process : processes) {
    process.announce(fmt::format("p{}_", process.pid), 2);
    sampling.sample(process, 1);
    CHECK(sampling.names() == Labels{fmt::format("p{}_1", process.pid)});
  }
  supervise_until(sampling.images, [&] { return open_maps(processes) <= 16; });
  sampling.sample(processes[0], 0);
  sampling.sample(dumper, 0);
  CHECK(sampling.names() == Labels{fmt::format("p{}_0", processes[0].pid), "dumped"});
}

TEST_CASE("a window does not wait for a slow map, whose names follow") {
  const Sleeper slow;
  slow.announce("slow", 10000);
  // After its first piece, the next would be read in an hour.
  Sampling sampling({.reading_rate = 16, .reading_burst = 0});
  sampling.sample(slow, 5);
  CHECK(sampling.names(20 * kMillisecond, false) == Labels{"[jit]"});
  CHECK(sampling.window.modules.at(0).unnamed_reason.starts_with("the runtime's map had not all been read"));
  supervise_until(sampling.images, [&] { return sampling.images.backlog().bytes > 0; });
  CHECK(sampling.images.backlog().runtimes == 1);

  // The end of sampling first waits, and then names a window of no length.
  CHECK(sampling.images.wait({.last = true}));
  sampling.names();
  CHECK(sampling.window.late_names == std::vector<Function>{{0, address_of(5), 1, "slow5"}});
  CHECK(sampling.images.backlog().runtimes == 0);
}

TEST_CASE("long names beyond a window's budget follow later, and a neighbour's do not") {
  const Sleeper wordy;
  const Sleeper terse;
  wordy.announce(std::string(999, 'w'), 10);
  terse.announce("t", 10);
  Sampling sampling({.window_names = 5020});
  for (std::uint64_t function = 0; function < 10; ++function) {
    sampling.sample(wordy, function);
    sampling.sample(terse, function);
  }
  const Labels labels = sampling.names();
  for (std::size_t function = 0; function < 10; ++function)
    CHECK(labels[2 * function + 1] == fmt::format("t{}", function));
  CHECK(std::ranges::count(labels, "[jit]") == 5);
  sampling.names();
  CHECK(sampling.window.late_names.size() == 5);
}

TEST_CASE("names that fit neither in memory nor in a window all come in the end") {
  const Sleeper wordy;
  wordy.announce(std::string(999, 'w'), 400);
  Sampling sampling({.memory = 100'000, .window_names = 20'000});
  for (std::uint64_t function = 0; function < 400; ++function) sampling.sample(wordy, function);
  const Labels labels = sampling.names();
  auto unnamed = static_cast<std::size_t>(std::ranges::count(labels, "[jit]"));
  while (unnamed > 0) {
    sampling.names();
    REQUIRE(!sampling.window.late_names.empty());
    unnamed -= sampling.window.late_names.size();
  }
}

TEST_CASE("a runtime with many waiting addresses makes room for another's, and gets no wrong name for it") {
  const Sleeper hog;
  const Sleeper newcomer;
  // One piece is read at once, and no other until the last window.
  Sampling sampling({.waiting = 10, .reading_rate = 16, .reading_burst = 0});
  for (std::uint64_t function = 0; function < 10; ++function) sampling.sample(hog, function);
  sampling.names(kMinute, false);
  sampling.sample(newcomer, 0);
  sampling.names(kMinute, false);
  newcomer.announce("new", 1);
  sampling.names(kMinute, false);
  CHECK(sampling.window.late_names == std::vector<Function>{{0, address_of(0), 1, "new0"}});

  // The hog's last address is stored, but no longer waits. Other code lies there when it waits again.
  outlast_samples();
  hog.announce("old", 10);
  hog.announce("replaced", 10);
  sampling.sample(hog, 9);
  sampling.names(20 * kMillisecond, false);
  CHECK(sampling.window.functions == std::vector<Function>{{0, address_of(9), 1, "[jit]", false}});
  sampling.names();
  for (const Function& late : sampling.window.late_names) CHECK(late.name != "replaced9");
}

TEST_CASE("a later sampler names what an earlier one stored, if the program and its map are the same") {
  Sleeper process;
  process.announce("early", 1);
  Module module;
  {
    Sampling earlier;
    earlier.sample(process, 1);
    earlier.sample(process, 2);
    REQUIRE(earlier.names() == Labels{"[jit]", "[jit]"});
    module = earlier.window.modules.at(0);
  }
  std::ofstream(process.path, std::ios::app)
      << fmt::format("{0:x} 10 one\n{1:x} 10 two\n{1:x} 10 other\n", kBase + 0x10, kBase + 0x20);
  const std::string change = GENERATE("none", "rewrite", "exec", "end");
  if (change == "rewrite") process.announce("rewritten", 3, std::ios::trunc);
  if (change == "exec") process.order("");
  if (change == "end") process.end();

  Sampling later;
  later.images.resume(module, {address_of(1), address_of(2)});
  later.names();
  if (change == "none") {
    CHECK(later.window.late_names == std::vector<Function>{{0, address_of(1), 1, "one"}});
    CHECK(later.window.modules.at(0).identity == module.identity);
  } else {
    CHECK(later.window.late_names.empty());
  }
}

TEST_CASE("mangled names are spelled out, and a damaged jitdump is explained") {
  const Sleeper process(true);
  std::ofstream(process.path) << fmt::format("{:x} 10 _Z3runv\n", kBase + 0x10);
  std::ofstream(process.dump, std::ios::app) << std::string(100, '\0');
  Sampling sampling;
  for (const Mapping& mapping : process::take_snapshot(process.pid).mappings) {
    if (mapping.path == process.dump) sampling.images.watch(mapping);
  }
  sampling.sample(process, 0);
  sampling.sample(process, 1);
  CHECK(sampling.names() == Labels{"[jit]", "run()"});
  CHECK(
      sampling.window.modules.at(0).unnamed_reason.starts_with("the runtime's map has a malformed record; "));
}

}  // namespace pmc::collect
